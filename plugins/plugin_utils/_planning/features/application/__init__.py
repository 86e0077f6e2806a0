"""What belonging to an application means for one workload."""
