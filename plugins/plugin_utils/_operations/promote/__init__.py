"""Brings objects that run on a member under the hub's control."""
