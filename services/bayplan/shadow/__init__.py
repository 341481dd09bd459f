"""Follows a cluster that another scheduler runs, and reports where Bayplan disagrees."""
