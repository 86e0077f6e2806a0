"""Follows the hub, and says what is worth acting on: first how things stand, and then each change."""
