"""`bayplan queues`: the tree of queues, with what each is allowed, uses and waits for."""

from bayplan.cli.output import Table, format_amount, print_json, print_text
from bayplan.cli.snapshot import take_snapshot
from bayplan.cli.source import Source
from bayplan.planning.queue_views import QueueView, view_queues

_AMOUNTS = ("GUARANTEED", "LIMIT", "USED", "BORROWED", "WAITING")


def show_queues(source: Source, as_json: bool) -> None:
    views = view_queues(take_snapshot(source).cluster)
    if as_json:
        print_json({"queues": views})
    else:
        print_queues(views)


def print_queues(views: list[QueueView]) -> None:
    table = Table("QUEUE", "WEIGHT", "STATE", "SHARE", "RESOURCE", *_AMOUNTS)
    for view in views:
        columns = (view.guaranteed, view.limit, view.used, view.borrowed, view.waiting)
        resources = sorted({name for amounts in columns for name in amounts})
        cells = (
            "\n".join(format_amount(name, amounts[name]) if name in amounts else "-" for name in resources)
            for amounts in columns
        )
        name, state = "  " * view.depth + view.name, view.problem.reason if view.problem else "Ready"
        table.add_row(name, f"{view.weight:,}", state, f"{view.share:.1%}", "\n".join(resources), *cells)
    # Children repeat the problem of the queue above them.
    problems = list(dict.fromkeys(view.problem.message for view in views if view.problem))
    print_text(table, *(["", *problems] if problems else []))
