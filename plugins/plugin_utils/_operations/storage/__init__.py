"""Where a task stores templates: as themselves, wrapped, or each in the form that it needs."""
