"""Timers for answers that are worth only so much waiting."""

import time
from collections.abc import Callable


def patience(seconds: float) -> Callable[[], bool]:
    """Return whether that much CPU time has been spent, so that a busy machine gives the same answers."""
    deadline = time.thread_time() + seconds
    return lambda: time.thread_time() > deadline
