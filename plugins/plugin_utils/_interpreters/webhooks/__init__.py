"""Interpreter webhooks: HTTPS servers that answer in the place of a script."""
