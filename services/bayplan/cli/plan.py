"""`bayplan plan`: where workloads would go, who would be evicted, and what is short. It changes nothing."""

from collections import Counter
from pathlib import Path
from typing import NamedTuple

from bayplan.cli.output import Table, print_json, print_notes, print_text, wrapped
from bayplan.cli.snapshot import take_snapshot
from bayplan.cli.source import Source, read_file
from bayplan.insight.what_if import Forecast, Question, Shortage, change_nodes, forecast
from bayplan.kube.manifests.submission import read_submission
from bayplan.model.errors import BayplanError
from bayplan.model.queues import shown_amount
from bayplan.model.wording import counted, listed
from bayplan.runtime.patience import patience

_SHOWN_VICTIMS = 20


class PlanOptions(NamedTuple):
    files: list[str]
    namespace: str
    add_nodes: list[str]
    remove_nodes: list[str]
    copies: bool


def show_plan(source: Source, options: PlanOptions, as_json: bool) -> bool:
    """Return whether everything fits."""
    if not (options.files or options.remove_nodes):
        raise BayplanError("give -f FILE, or --remove-node NAME")
    if [*options.files, source.file].count("-") > 1:
        raise BayplanError("standard input can be only one of the files")
    files = [read_file(each) for path in options.files for each in _within(path)]
    added = _added(options.add_nodes)
    cluster, dump = take_snapshot(source)
    nodes = change_nodes(cluster, added, options.remove_nodes, dump.time)[0].nodes
    submission = read_submission(files, cluster, options.namespace, dump.time, nodes)
    workloads = {f"{each.kind} {each.namespace}/{each.name}": each.uids for each in submission.workloads}
    if files and not (workloads or options.remove_nodes):
        raise BayplanError(f"there is nothing in {listed([name for name, _ in files])} that makes pods")
    copy = submission.copy if options.copies and any(workloads.values()) else None
    answer = forecast(
        cluster,
        Question(submission.changes, workloads, added, options.remove_nodes, copy),
        dump.time,
        patience,
    )
    answer.notes = submission.notes
    if as_json:
        print_json(answer)
    else:
        print_notes(answer.notes)
        print_forecast(answer)
    return answer.fits


def _within(path: str) -> list[str]:
    """A directory stands for its manifests, as it does for kubectl."""
    if path == "-" or not Path(path).is_dir():
        return [path]
    found = sorted(str(each) for each in Path(path).iterdir() if each.suffix in (".yaml", ".yml", ".json"))
    if not found:
        raise BayplanError(f"there is no .yaml, .yml or .json file in {path}")
    return found


def _added(options: list[str]) -> Counter[str]:
    added = Counter[str]()
    for option in options:
        name, _, number = option.partition("=")
        if not (name and (number or "1").isdecimal() and len(number) < 10):
            raise BayplanError(f"--add-nodes takes NODE=COUNT, not {option!r}")
        added[name] += int(number or "1")
    return added


def print_forecast(answer: Forecast) -> None:
    table = Table("WORKLOAD", "PLACED", "NODES")
    for plan in answer.workloads:
        nodes = [
            name + f" ({count})" * (count > 1) for name, count in Counter(plan.placed.values()).most_common()
        ]
        table.add_row(plan.name, f"{len(plan.placed):,}/{plan.pods:,}", listed(nodes, 5))
    print_text(table if answer.workloads else "No pod needs a new node.")
    if answer.evictions:
        victims = Table("EVICTS", "PRIORITY", "FROM", "FOR")
        for victim in answer.evictions[:_SHOWN_VICTIMS]:
            victims.add_row(victim.pod, str(victim.priority), victim.node, victim.beneficiary)
        more = len(answer.evictions) - _SHOWN_VICTIMS
        print_text("", victims, *[f"and {more:,} more; -o json lists all"] * (more > 0))
    for plan in answer.workloads:
        if plan.shortage:
            waiting = counted(plan.pods - len(plan.placed), "pod")
            print_text(
                "", f"{plan.name}: {waiting} would wait ({plan.shortage.cause})", _shortage(plan.shortage)
            )
    if answer.lost:
        print_text("", f"No controller would make these anew: {listed(answer.lost, 10)}")
    evicting = f", after {counted(len(answer.evictions), 'eviction')}" if answer.evictions else ""
    print_text("", f"It fits{evicting}." if answer.fits else "It does not fit.")
    if copies := answer.copies:
        print_text(
            f"More copies that fit without evicting: {'' if copies.is_exact else 'at least '}{copies.count:,}"
        )


def _shortage(shortage: Shortage) -> Table:
    table = Table()
    table.add_row("  Cause", shortage.summary)
    if shortage.message:
        table.add_row(f"  {shortage.reason}", wrapped(shortage.message))
    asked = (
        f"{shown_amount(name, amount)} {name}" for name, amount in shortage.requests.items() if name != "pods"
    )
    table.add_row("  Not placed", ", ".join(asked) or "no requests")
    for index, remedy in enumerate(shortage.remedies):
        table.add_row("  Or" if index else "  To fit", wrapped(remedy.words))
    return table
