"""The controllers that run under the hub's Lease."""
