"""Reads from the members themselves, where the rest of `info` reads the hub."""
