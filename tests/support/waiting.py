"""Waiting for real processes."""

import time


def eventually(condition, timeout=60.0, interval=0.05):
    """Return the condition's first truthy result. An AssertionError from it counts as not yet."""
    deadline = time.monotonic() + timeout
    while True:
        asked_at = time.monotonic()
        try:
            result = condition()
            assert result, f"still {result!r} after {timeout} s"
            return result
        except AssertionError:
            if time.monotonic() > deadline:
                raise
        _rest(interval, asked_at)


def consistently(condition, seconds=1.5):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        asked_at = time.monotonic()
        assert condition()
        _rest(0.1, asked_at)


def _rest(interval, asked_at):
    """A costly question is asked less often, or it would take the cores from what it waits for."""
    time.sleep(max(interval, min(3 * (time.monotonic() - asked_at), 1)))
