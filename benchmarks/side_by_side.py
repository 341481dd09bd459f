"""Race kube-scheduler, Bayplan and a bare client, each on a fresh cluster with the same waiting pods."""

import argparse
import os
import random
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from rich.console import Console

from bayplan.model.errors import BayplanError
from benchmarks.contenders import CONTENDERS, LIMIT
from benchmarks.race import race
from benchmarks.report import process_table, summary_table
from benchmarks.workloads import WORKLOADS


def positive(text: str) -> int:
    if (number := int(text)) < 1:
        raise ValueError(text)
    return number


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.side_by_side", description=__doc__)
    parser.add_argument("--nodes", type=positive, default=5000, help="default: %(default)s")
    parser.add_argument("--pods", type=positive, help="waiting pods; default: the workload's own")
    parser.add_argument("--workers", type=positive, default=2, help="Bayplan's workers; default: %(default)s")
    parser.add_argument("--seed", type=int, default=0, help="decides the sizes of the pods")
    parser.add_argument("--workload", choices=WORKLOADS, default="plain")
    parser.add_argument("--only", choices=CONTENDERS, action="append", help="may be repeated")
    parser.add_argument("--rounds", type=positive, default=1, help="the contenders take turns")
    parser.add_argument("--logs", type=Path, help="a directory in which to keep every program's log")
    return parser.parse_args()


def main() -> None:
    options = parse_options()
    console = Console(highlight=False)
    workload = WORKLOADS[options.workload]
    options.pods = options.pods or workload.pods
    cluster = workload.generate(options.nodes, options.pods, random.Random(options.seed))
    console.print(
        f"Workload {options.workload}: {options.nodes:,} nodes, {options.pods:,} pods, seed {options.seed}, "
        f"{len(os.sched_getaffinity(0))} cores\n"
    )
    results = []
    # The bare client can only bind, and knows no rule but resources.
    contenders = options.only or [name for name in CONTENDERS if name != LIMIT or options.workload == "plain"]
    with TemporaryDirectory(prefix="bayplan-benchmark-") as scratch:
        for round_number in range(1, options.rounds + 1):
            for contender in contenders:
                directory = (options.logs or Path(scratch)).absolute() / f"{contender}-{round_number}"
                print(f"Round {round_number}: {contender} ...", file=sys.stderr)
                results.append(race(contender, workload, cluster, options.workers, directory))
                console.print(process_table(results[-1]))
    console.print(summary_table(results))


if __name__ == "__main__":
    try:
        main()
    except BayplanError as error:
        sys.exit(f"error: {error}")
