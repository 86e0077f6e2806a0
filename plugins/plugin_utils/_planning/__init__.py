"""Pure functions from a snapshot of the hub to the desired state, with the reasons."""
