"""Translates Karmada's stored state into ours. A takeover stores the translation, and a reader keeps it in memory."""
