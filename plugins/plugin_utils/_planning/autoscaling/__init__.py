"""Decides what FederatedHPAs and CronFederatedHPAs do to their targets."""
