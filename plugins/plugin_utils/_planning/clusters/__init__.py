"""A member's readiness and taints."""
