"""Turns an object on a member into a template."""
