"""Typed views of FederatedHPA and CronFederatedHPA."""
