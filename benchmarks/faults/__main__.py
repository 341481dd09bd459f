"""Inject faults into the real stack under mixed load. Exits with 1 if a promise is broken."""

import argparse
import asyncio
import sys
import time
from collections import defaultdict
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import uvloop

from bayplan.runtime.service import race
from bayplan.sandbox.kubelet import run_kubelet
from benchmarks.faults.injections import FAULTS
from benchmarks.faults.stack import Stack, start_stack
from benchmarks.fleet import SERVICES, NeverHappenedError
from benchmarks.side_by_side import positive

_FAULTS_PER_QUIET_POINT = 8


def parse_options() -> argparse.Namespace:
    per_round = sum(fault.per_round for fault in FAULTS.values())
    parser = argparse.ArgumentParser(prog="python -m benchmarks.faults", description=__doc__)
    parser.add_argument("--rounds", type=positive, default=4, help=f"of {per_round}; default: %(default)s")
    parser.add_argument("--seed", type=int, default=0, help="decides the order of the faults, and the load")
    parser.add_argument("--only", choices=FAULTS, action="append", help="once a round; may be repeated")
    parser.add_argument("--logs", type=Path, help="a new directory, with a short path, for every log")
    return parser.parse_args()


async def _inject_all(stack: Stack, names: list[str], recoveries: dict[str, list[float]]) -> None:
    checker, shown = stack.witness.checker, 0
    await stack.restore()
    await stack.load.begin()
    await stack.witness.probe()
    load = asyncio.create_task(stack.load.run())
    for number, name in enumerate(names, 1):
        await stack.load.step()  # The blow should meet decisions in flight.
        await asyncio.sleep(stack.dice.uniform(0, 0.2))
        stack.offices.excused = FAULTS[name].unseats
        began = time.strftime("%H:%M:%S")
        try:
            recoveries[name].append(seconds := await FAULTS[name].inject(stack))
            outcome = f"resumed after {seconds:.1f} s"
        except NeverHappenedError as error:
            checker.violations.append(f"{name} does not count: {error}")
            outcome = "failed"
        await stack.restore()
        stack.offices.excused = ()
        if number % _FAULTS_PER_QUIET_POINT == 0 or number == len(names):
            async with stack.load.lock:
                await stack.witness.judge_quiet_point()
        false_failovers = stack.offices.false_failovers.total()
        print(f"{began} {number}/{len(names)} {name}: {outcome}; {false_failovers=}", file=sys.stderr)
        for violation in checker.violations[shown:]:
            print(f"  {violation}", file=sys.stderr)
        shown = len(checker.violations)
    load.cancel()


def _report(stack: Stack, recoveries: dict[str, list[float]]) -> None:
    print(f"{'fault':30}count  median   worst (seconds until a new pod is bound)")
    for name in FAULTS:
        if seconds := recoveries[name]:
            print(f"{name:30}{len(seconds):5}{median(seconds):8.1f}{max(seconds):8.1f}")
    checker = stack.witness.checker
    print(f"{sum(map(len, recoveries.values()))} faults took effect.", stack.offices.summary())
    print("Checked:", ", ".join(f"{count:,} {what}" for what, count in checker.seen.items()))
    print(f"{len(checker.violations)} violations", *checker.violations, sep="\n")


async def _run(options: argparse.Namespace, directory: Path) -> bool:
    async with start_stack(directory, options.seed) as stack:
        one_round = options.only or [name for name, fault in FAULTS.items() for _ in range(fault.per_round)]
        names = [name for _ in range(options.rounds) for name in stack.dice.sample(one_round, len(one_round))]
        recoveries, violations = defaultdict[str, list[float]](list), stack.witness.checker.violations
        stack.offices.excused = SERVICES  # Until they have started.
        try:
            watchers = (stack.witness.watch(), stack.offices.watch(), run_kubelet(stack.client))
            await race(_inject_all(stack, names, recoveries), *watchers)
        finally:
            violations += [f"{log} has a traceback" for log in stack.fleet.tracebacks()]
            _report(stack, recoveries)
        return not violations


def main() -> None:
    options = parse_options()
    with TemporaryDirectory(prefix="bayplan-faults-") as scratch:
        sys.exit(not uvloop.run(_run(options, (options.logs or Path(scratch)).absolute())))


if __name__ == "__main__":
    main()
