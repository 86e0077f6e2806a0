"""Runs the engine inside a task."""
