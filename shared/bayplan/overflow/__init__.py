"""Overflow: running a Job on exactly one of several clusters. docs/overflow.md has the protocol."""
