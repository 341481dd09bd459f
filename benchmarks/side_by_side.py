"""Race kube-scheduler and Bayplan through a matrix of workloads and cluster sizes, on the same objects."""

import argparse
import gc
import os
import random
import sys
import time
from collections.abc import AsyncIterator
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec
import uvloop

from bayplan.model.errors import BayplanError
from benchmarks.contenders import BASELINE, BAYPLAN, CONTENDERS, LIMIT
from benchmarks.race import Race
from benchmarks.report import markdown, summary
from benchmarks.results import Result, append, load
from benchmarks.stage import Stage, open_stage
from benchmarks.workloads import EXTRAS, MATRIX, SIZES, WORKLOADS

_EXTRAS_NODES = 5000


def positive(text: str) -> int:
    if (number := int(text)) < 1:
        raise ValueError(text)
    return number


def count(text: str) -> int:
    return positive(text) if text != "0" else 0


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.side_by_side", description=__doc__)
    many = parser.add_argument_group("the matrix; each option may be repeated").add_argument
    names = f"default: {', '.join(MATRIX)}; also {', '.join(EXTRAS)}"
    many("--workload", choices=WORKLOADS, metavar="NAME", action="append", help=names)
    many("--nodes", type=positive, action="append", help=f"default: {SIZES}; {_EXTRAS_NODES} for the others")
    many("--workers", type=positive, action="append", help="Bayplan's; default: 2")
    many("--only", choices=CONTENDERS, action="append", help=f"default: both schedulers; {LIMIT} runs plain")
    own = parser.add_argument_group("instead of the workload's own").add_argument
    own("--pods", type=positive, help="in the backlog")
    own("--stream", type=count, help="pods in the stream; 0 for none")
    own("--cap", type=positive, help="seconds that kube-scheduler gets after its first binding")
    own("--rest", type=count, help="seconds to wait before memory is read")
    own("--rounds", type=positive, help="workloads and contenders take turns")
    parser.add_argument("--seed", type=int, default=random.randrange(10**6), help="default: a fresh one")
    parser.add_argument("--logs", type=Path, help="a directory in which to keep every program's log")
    parser.add_argument("--results", type=Path, metavar="FILE", help="append each result as a line of JSON")
    parser.add_argument(
        "--report", type=Path, metavar="FILE", help="run nothing; print these results and plot them"
    )
    parser.add_argument(
        "--plot", type=Path, metavar="FILE", help="SVG or PNG; default: the report's name.svg"
    )
    return parser.parse_args()


def entries(options: argparse.Namespace, name: str, nodes: int) -> list[Result]:
    """One blank result for each contender that can run the case."""
    workload = WORKLOADS[name]
    pods = workload.backlog_at(nodes) and (options.pods or workload.backlog_at(nodes))
    can_run = {BAYPLAN: True, BASELINE: not workload.is_bayplan_only, LIMIT: name == "plain"}
    return [
        Result(name, nodes, pods, options.seed, contender, workers)
        for contender in filter(can_run.get, options.only or (BASELINE, BAYPLAN))
        for workers in ((options.workers or [2]) if contender == BAYPLAN else [0])
    ]


def schedule(options: argparse.Namespace) -> dict[int, list[list[Result]]]:
    """For each size, the cases in the order in which they run."""
    names = list(dict.fromkeys(options.workload or MATRIX))
    if "occupied" in names and "empty" not in names:
        names.insert(names.index("occupied"), "empty")
    rounds = {name: options.rounds or WORKLOADS[name].rounds for name in names}
    cases: dict[int, list[list[Result]]] = {}
    for turn, name in product(range(max(rounds.values())), names):
        for nodes in options.nodes or (SIZES if name in MATRIX else [_EXTRAS_NODES]):
            if turn < rounds[name] and (case := entries(options, name, nodes)):
                cases.setdefault(nodes, []).append(case[:: -1 if turn % 2 else 1])
    return cases


async def run_case(
    options: argparse.Namespace, stage: Stage, case: list[Result], directory: Path
) -> AsyncIterator[Result]:
    given = {"stream": options.stream, "cap_seconds": options.cap, "rest_seconds": options.rest}
    workload = WORKLOADS[case[0].workload]._replace(**{k: v for k, v in given.items() if v is not None})
    cluster = None
    for result in case:
        try:
            if not cluster:
                made = workload.generate(result.nodes, result.pods, result.seed, workload.stream)
                await stage.put_up([*made.objects, *made.running, *made.pods])
                cluster = made
            await Race(stage, workload, cluster, result).run(directory)
        except Exception as error:  # The other cases are still worth having.
            result.error = describe(error)
        gc.collect()
        yield result


def describe(error: BaseException) -> str:
    if isinstance(error, BaseExceptionGroup):
        return describe(error.exceptions[0])
    return str(error) if isinstance(error, BayplanError) else repr(error)


async def run_matrix(options: argparse.Namespace, logs: Path) -> list[Result]:
    results, began = [], time.monotonic()
    for nodes, cases in schedule(options).items():
        async with open_stage(directory := logs / str(nodes), nodes) as stage:
            for case in cases:
                async for result in run_case(options, stage, case, directory):
                    results.append(result)
                    if options.results:
                        append(options.results, result)
                    print(f"[{time.monotonic() - began:4.0f} s] {summary(result)}", file=sys.stderr)
    return results


def main() -> None:
    options = parse_options()
    if options.report:
        from benchmarks.plot import plot  # Other benchmarks import this module, and need no matplotlib.

        print(markdown(results := load(options.report)))
        return plot(results, options.plot or options.report.with_suffix(".svg"))
    if not schedule(options):
        raise BayplanError("none of these contenders can run these workloads")
    if options.results:
        options.results.touch()
    print(f"Seed {options.seed}, {len(os.sched_getaffinity(0))} cores", file=sys.stderr)
    gc.disable()  # A collection among so many manifests would show in the stream's times.
    with TemporaryDirectory(prefix="bayplan-benchmark-") as scratch:
        results = uvloop.run(run_matrix(options, (options.logs or Path(scratch)).absolute()))
    print(markdown(results))
    if failed := sum(bool(result.error) for result in results):
        raise BayplanError(f"{failed} of {len(results)} races failed")
    return None


if __name__ == "__main__":
    try:
        main()
    except (BayplanError, OSError, msgspec.DecodeError) as error:
        sys.exit(f"error: {error}")
