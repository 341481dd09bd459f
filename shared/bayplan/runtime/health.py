"""A service's liveness and readiness, in memory that a supervising process can read too."""

import mmap
import time

STALL_SECONDS = 90.0  # Longer than any one request may take.


class Health:
    def __init__(self) -> None:
        self._cells = memoryview(mmap.mmap(-1, 16)).cast("d")
        self.beat(ready=False)

    def beat(self, *, ready: bool) -> None:
        """Call from the service's main loop. A standby that could take over counts as ready."""
        self._cells[0], self._cells[1] = time.monotonic(), float(ready)

    @property
    def alive(self) -> bool:
        return time.monotonic() - self._cells[0] < STALL_SECONDS

    @property
    def ready(self) -> bool:
        return self.alive and bool(self._cells[1])
