"""Typed views of the hub's own kinds."""
