"""The plan for one workload: bind, render, and aggregate status."""
