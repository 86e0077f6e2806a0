"""Installs and removes a hub."""
