"""Checks and dry runs, before a task writes anything."""
