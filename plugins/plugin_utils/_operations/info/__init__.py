"""Builds the reports that the _info modules and other tasks return."""
