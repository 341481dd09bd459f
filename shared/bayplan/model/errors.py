"""Failures that are no fault in the code, and so need no traceback."""


class BayplanError(Exception):
    """Something outside Bayplan is wrong. The message names it and holds no credentials."""


class BrokenRecordsError(Exception):
    """The records in Redis contradict each other, which no ingester or binder would have caused."""
