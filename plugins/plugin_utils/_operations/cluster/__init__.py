"""Joins, changes, drains and removes members."""
