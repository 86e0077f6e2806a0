"""The ServiceAccounts, roles and tokens that the collection makes."""
