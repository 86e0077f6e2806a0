"""Reads text and inline data into plain JSON values, by kubectl's rules and within limits."""
