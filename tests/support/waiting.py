"""Waiting for real processes."""

import time


def eventually(condition, timeout=60.0, interval=0.05):
    """Return the condition's first truthy result. An AssertionError from it counts as not yet."""
    deadline = time.monotonic() + timeout
    while True:
        try:
            result = condition()
            assert result, f"still {result!r} after {timeout} s"
            return result
        except AssertionError:
            if time.monotonic() > deadline:
                raise
        time.sleep(interval)


def consistently(condition, seconds=1.5):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        assert condition()
        time.sleep(0.1)
