"""Simulate many seeds, `python -m tests.simulation 0 10000`, or print the trace of one."""

import argparse
import gc
import os
import sys
import time
from collections import Counter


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
    counts, failed = Counter(), []
    for seed in range(options.start, options.stop):
        try:
            counts += simulate(seed)
        except Exception as error:
            failed.append(seed)
            print(f"seed {seed}: {error!r}", flush=True)
        if (seed + 1) % 500 == 0:
            print(f"done up to seed {seed}", file=sys.stderr)
    print(*(f"{count} {name}" for name, count in counts.most_common()), sep=", ")
    print(f"{options.stop - options.start} seeds, {len(failed)} failed, {time.process_time():.0f} s of CPU")
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
