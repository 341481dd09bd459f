"""Copies cluster state from the API server into Redis."""
