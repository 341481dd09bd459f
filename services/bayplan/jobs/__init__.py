"""Slow, retryable work on RQ."""
