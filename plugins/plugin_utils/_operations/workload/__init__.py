"""Applies and deletes the objects of a workload task."""
