"""Requests to the hub and to members that both the engine and the operations make."""
