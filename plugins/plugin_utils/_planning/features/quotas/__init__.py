"""FederatedResourceQuotas: the limit over all members, and the ResourceQuota on each."""
