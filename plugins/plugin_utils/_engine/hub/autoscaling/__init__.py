"""The controllers of FederatedHPA and CronFederatedHPA."""
