"""How tasks make requests: recorded, retried and in batches."""
