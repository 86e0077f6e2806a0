"""Checks objects against schemas, with no server."""
