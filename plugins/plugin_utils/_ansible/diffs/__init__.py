"""Builds the `--diff` output for a task's writes and for the changes on members. Secrets are masked."""

from .edits import Edit, are_edits, hub_edit, member_edit, recorded_edit
from .grouping import diff_entries
from .text import as_yaml

__all__ = ["Edit", "are_edits", "as_yaml", "diff_entries", "hub_edit", "member_edit", "recorded_edit"]
