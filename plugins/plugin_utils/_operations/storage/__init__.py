"""Where a task stores templates: natively, or wrapped."""
