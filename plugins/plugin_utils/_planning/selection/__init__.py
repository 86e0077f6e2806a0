"""Selects the policy that governs a template."""
