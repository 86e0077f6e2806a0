"""Staged rollouts and their revisions."""
