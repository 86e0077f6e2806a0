"""Which policy governs a template."""
