"""Child processes that never outlive their parent."""

import ctypes
import os
import signal
import sys

_PR_SET_PDEATHSIG = 1
_libc = ctypes.CDLL(None)


def die_with_parent(parent: int, death: signal.Signals = signal.SIGKILL) -> None:
    """Call in a new child. On Linux it gets `death` even if the parent is killed outright.

    The signal follows the thread that forked, so start children from the main thread.
    """
    if sys.platform == "linux":
        _libc.prctl(_PR_SET_PDEATHSIG, death)
    if os.getppid() != parent:
        os._exit(1)
