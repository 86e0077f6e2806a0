"""What an audit finds, as pure functions of the hub's plans and of what the members really hold."""
