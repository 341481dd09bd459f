"""Cluster state: a fold over the log. No I/O."""
