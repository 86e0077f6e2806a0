"""The controllers that serve one member, under its Lease."""
