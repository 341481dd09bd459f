"""Measurements of Bayplan against real Kubernetes programs."""
