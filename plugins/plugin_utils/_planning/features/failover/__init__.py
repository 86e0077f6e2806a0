"""Failover and failback: evictions from members, and the return to them."""
