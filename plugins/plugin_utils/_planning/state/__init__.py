"""Indexes and snapshots of the hub's objects, which all of planning reads."""
