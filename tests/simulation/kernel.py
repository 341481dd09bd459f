"""Virtual time, and processes that each have an event loop on it and can be paused or killed."""

import asyncio
import itertools
from collections import deque
from heapq import heappop, heappush

EPOCH = 1_800_000_000  # The Unix time at which every run begins.
_MAX_CALLBACKS = 50_000  # In one instant.


class ViolationError(Exception):
    """A promise was broken."""


class Kernel:
    def __init__(self, trace):
        self.now = 0.0
        self.running = None
        self.runnable = deque()
        self.numbers = itertools.count()
        self._trace = trace
        self._timers = []

    def note(self, who, what):
        if self._trace is not None:
            self._trace(f"{self.now:7.3f} {who:<12} {what}")

    def after(self, seconds, callback, *args):
        heappush(self._timers, (self.now + seconds, next(self.numbers), callback, args))

    def run_for(self, seconds):
        end, timers, runnable = self.now + seconds, self._timers, self.runnable
        while True:
            while runnable:
                runnable.popleft().take_turn()
            if not timers or timers[0][0] > end:
                self.now = end
                return
            self.now, _, callback, args = heappop(timers)
            callback(*args)


class _Handle:
    __slots__ = ("args", "callback")

    def __init__(self, callback, args):
        self.callback, self.args = callback, args

    def cancel(self):
        self.callback = None


class _Task(asyncio.Task):
    """asyncio keeps tasks in sets, whose order must not depend on addresses."""

    def __init__(self, number, work, **options):
        self._number = number
        super().__init__(work, **options)

    def __hash__(self):
        return self._number


class Process(asyncio.AbstractEventLoop):
    def __init__(self, kernel, name):
        self.name = name
        self.is_dead = False
        self._kernel = kernel
        self._ready = deque()
        self._tasks = []
        self._is_due = False
        self._paused_until = 0.0

    def start(self, main):
        self._main = self.create_task(main)
        self._main.add_done_callback(self._exited)

    def pause(self, seconds):
        self._paused_until = max(self._paused_until, self._kernel.now + seconds)

    def terminate(self):
        self.call_soon(lambda: self._main.cancelling() or self._main.cancel())

    def kill(self):
        """Its `finally` blocks do run, to free the coroutines, but nothing they send gets out."""
        self.is_dead = True
        while [task for task in self._tasks if task.cancel()]:
            self._drain()

    def take_turn(self):
        if (pause := self._paused_until - self._kernel.now) > 1e-9:
            self._kernel.after(pause, self._kernel.runnable.append, self)
        else:
            self._drain()
            self._is_due = False

    def _drain(self):
        ready, self._kernel.running = self._ready, self
        asyncio._set_running_loop(self)
        try:
            for _ in range(_MAX_CALLBACKS):
                if not ready:
                    return
                if (handle := ready.popleft()).callback:
                    handle.callback(*handle.args)
            raise ViolationError(f"{self.name} spins")
        finally:
            asyncio._set_running_loop(None)

    def _exited(self, main):
        if not self.is_dead:
            if not main.cancelled():
                raise ViolationError(f"{self.name} crashed: {main.exception()!r}") from main.exception()
            self._kernel.after(0, self.kill)

    def _enqueue(self, handle):
        if handle.callback:
            self._ready.append(handle)
            if not self._is_due:
                self._is_due = True
                self._kernel.runnable.append(self)

    def call_soon(self, callback, *args, context=None):
        self._enqueue(handle := _Handle(callback, args))
        return handle

    def call_later(self, delay, callback, *args, context=None):
        handle = _Handle(callback, args)
        if not self.is_dead:
            self._kernel.after(max(delay, 0), self._enqueue, handle)
        return handle

    def call_at(self, when, callback, *args, context=None):
        return self.call_later(when - self._kernel.now, callback, *args)

    def time(self):
        return self._kernel.now

    def create_future(self):
        return asyncio.Future(loop=self)

    def create_task(self, coro, *, name=None, **_):
        self._tasks.append(task := _Task(next(self._kernel.numbers), coro, loop=self, name=name))
        return task

    def get_debug(self):
        return False

    def call_exception_handler(self, context):
        """Only finalizers call it, whenever the collector runs. A callback's error ends the run instead."""


def resolve(future, outcome):
    """Answer a caller, unless it has given up."""
    if not future.done():
        (future.set_exception if isinstance(outcome, Exception) else future.set_result)(outcome)
