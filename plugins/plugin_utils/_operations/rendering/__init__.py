"""Turns a task's charts, overlays and hooks into plain templates. Only tasks run this; the reconciler never does."""
