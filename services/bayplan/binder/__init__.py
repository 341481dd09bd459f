"""The single judge: commits plans and writes to the API server."""
