"""Shows and controls the staged rollout of a workload or an application."""
