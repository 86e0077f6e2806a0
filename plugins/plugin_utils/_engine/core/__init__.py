"""What all controllers of one engine share: options, caches and the context."""
