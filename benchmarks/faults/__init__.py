"""Inject faults into the real stack under mixed load, and judge it from the API server alone."""
