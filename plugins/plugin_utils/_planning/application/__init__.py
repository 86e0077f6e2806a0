"""Plans an application from the plans of its objects: its releases, each member's waves and pruning, and its place."""
