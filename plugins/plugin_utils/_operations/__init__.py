"""The work behind each module: install, join, deploy, inspect."""
