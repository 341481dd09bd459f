"""`bayplan explain`: why a pod or a gang waits, or what became of it."""

from bayplan.cli.output import Table, format_time, print_json, print_text, wrapped
from bayplan.cli.overflow import show_job
from bayplan.cli.snapshot import take_snapshot
from bayplan.cli.source import Source
from bayplan.insight.answers import Explanation
from bayplan.insight.lookup import explain_named, parse_subject
from bayplan.model.reports import history_keys
from bayplan.runtime.patience import patience

_SECONDS = 0.7  # For looking ahead, and for remedies.


def show_explanation(source: Source, subject: str, namespace: str, as_json: bool) -> None:
    kind, name = parse_subject(subject, namespace)
    if not (kind or source.file) and show_job(source.url, name, as_json):
        return
    cluster, dump = take_snapshot(source, keys := history_keys(name))
    history = [dump.history[key] for key in keys if key in dump.history]
    answer = explain_named(cluster, kind, name, history, dump.time, patience(_SECONDS))
    if as_json:
        print_json(answer)
    else:
        print_explanation(answer, dump.time)


def print_explanation(answer: Explanation, now: float) -> None:
    facts = Table()
    rows = {
        "Bound" if answer.state in ("bound", "leaving") else "Created": answer.since
        and format_time(answer.since, now),
        "Gang": answer.gang if answer.subject.startswith("pod") else "",
        "Queue": answer.queue,
        answer.reason or "Message": wrapped(answer.message),
    }
    for label, text in rows.items():
        if text:
            facts.add_row(label, text)
    for outcome in answer.history:
        worker = f", planned by worker {outcome.worker}" if outcome.worker else ""
        where = (
            f"to {outcome.node}"
            if outcome.action == "bound"
            else f"from {outcome.node} for {outcome.beneficiary}"
        )
        earlier = "an earlier pod of this name, " if answer.uid not in ("", outcome.uid) else ""
        facts.add_row(
            "History", f"{format_time(outcome.time, now)}: {earlier}{outcome.action} {where}{worker}"
        )
    print_text(
        f"{answer.subject}: {answer.state}{f' ({answer.cause})' if answer.cause else ''}",
        answer.summary,
        *(("", facts) if str(facts) else ()),
    )
    if answer.funnel:
        funnel = Table("NODES LEFT", "REFUSED", "BY")
        funnel.add_row(f"{answer.nodes:,}")
        for step in answer.funnel:
            funnel.add_row(f"{step.left:,}", f"{step.refused:,}", step.reason)
        print_text("", funnel)
    if answer.misses:
        misses = Table("NEAREST MISS", "WHY")
        for miss in answer.misses:
            misses.add_row(miss.node, "\n".join(miss.lacks))
        print_text("", misses)
    if answer.remedies or answer.is_cut_short:
        remedies = Table()
        for index, remedy in enumerate(answer.remedies):
            remedies.add_row("Or" if index else "Smallest change", wrapped(remedy.words))
        print_text("", remedies, *["There was no time to try every change."] * answer.is_cut_short)
