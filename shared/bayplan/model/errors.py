"""Failures that are explained to the user in one line, with no traceback."""


class BayplanError(Exception):
    """Something outside Bayplan is wrong. The message names it and holds no credentials."""
