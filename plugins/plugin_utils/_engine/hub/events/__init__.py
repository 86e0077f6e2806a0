"""Kubernetes Events about evictions, failures and recoveries."""
