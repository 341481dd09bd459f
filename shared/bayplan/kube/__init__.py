"""The API server: watches, writes, and objects reduced to records."""
