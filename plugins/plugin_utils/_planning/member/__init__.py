"""Decides what is applied to a member for one manifest, and which status is reported back."""
