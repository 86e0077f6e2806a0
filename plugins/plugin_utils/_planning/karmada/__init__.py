"""Karmada's stored state in our own form. A takeover stores the translation, and a reader keeps it in memory."""
