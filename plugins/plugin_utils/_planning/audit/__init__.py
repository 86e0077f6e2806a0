"""The checks of an audit, as pure functions of the hub's plans and of the live objects on members."""
