"""The dashboard: one read-only page on the state in Redis."""
