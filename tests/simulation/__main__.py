"""Simulate many seeds, `python -m tests.simulation 0 10000`, or print the trace of one."""

import argparse
import gc
import os
import signal
import sys
import time
from collections import Counter
from itertools import takewhile


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("start", type=int, help="the first seed")
    parser.add_argument("stop", type=int, nargs="?", help="the seed to stop before")
    options = parser.parse_args()
    if os.environ.get("PYTHONHASHSEED") != "0":  # The order of sets is part of a run.
        os.execve(sys.executable, sys.orig_argv, os.environ | {"PYTHONHASHSEED": "0"})
    from tests.simulation.run import simulate

    if options.stop is None:
        simulate(options.start, trace=print)
        return False
    gc.freeze()
    gc.set_threshold(50_000)
    counts, seeds, failed, signals = Counter(), 0, 0, []
    for stop in (signal.SIGINT, signal.SIGTERM):  # End after the current seed, and still sum up.
        signal.signal(stop, lambda number, _: signals.append(number))
    for seed in takewhile(lambda _: not signals, range(options.start, options.stop)):
        try:
            counts += simulate(seed)
        except Exception as error:
            failed += 1
            print(f"seed {seed}: {error!r}", flush=True)
        if (seeds := seeds + 1) % 100 == 0:
            print(f"{seeds} seeds so far", file=sys.stderr)
    print(*(f"{count} {name}" for name, count in counts.most_common()), sep=", ")
    print(f"{seeds} seeds, {failed} failed, {time.process_time():.0f} s of CPU")
    return bool(failed or signals)


if __name__ == "__main__":
    sys.exit(main())
