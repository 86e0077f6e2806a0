"""Evictions from members, and the way back."""
