"""Compares the hub with its members, and repairs what differs."""
