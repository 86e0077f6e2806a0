"""Plans for a whole hub with no server, for check mode and the plan module."""
