"""Makes a hub of a Karmada control plane whose controllers are stopped. `steps.py` has the steps in order."""
