"""`bayplan nodes`: what each node offers and has left."""

from bayplan.cli.output import Table, format_amount, print_json, print_text
from bayplan.cli.snapshot import take_snapshot
from bayplan.cli.source import Source
from bayplan.insight.node_views import NodeView, view_nodes
from bayplan.model.errors import BayplanError

_KATALYST = "resource.katalyst.kubewharf.io/"
_ALWAYS = ("cpu", "memory", "pods")


def show_nodes(source: Source, names: list[str], as_json: bool) -> None:
    cluster = take_snapshot(source).cluster
    if unknown := [name for name in names if name not in cluster.nodes.records]:
        raise BayplanError(f"there is no node {unknown[0]}")
    views = view_nodes(cluster, names or sorted(cluster.nodes.records))
    if as_json:
        print_json({"nodes": views})
    else:
        print_nodes(views)


def print_nodes(views: list[NodeView]) -> None:
    used = {name for view in views for name, room in view.resources.items() if "/" in name or room.allocated}
    resources = [*_ALWAYS, *sorted(used - set(_ALWAYS))]
    table = Table(
        "NODE", "WORKER", "POOL", *(name.removeprefix(_KATALYST).upper() for name in resources), "NOTES"
    )
    for view in views:
        rooms = (
            f"{format_amount(name, room.unallocated)} / {format_amount(name, room.total)}"
            if (room := view.resources.get(name))
            else "-"
            for name in resources
        )
        table.add_row(view.name, view.worker or "-", view.pool or "-", *rooms, ", ".join(_notes(view)))
    print_text(table, "", "Amounts are unallocated / total.")


def _notes(view: NodeView) -> list[str]:
    held = [
        f"{format_amount(n, room.held)} {n} held"
        for n, room in view.resources.items()
        if room.held and n != "pods"
    ]
    idle = sum(not each["pods"] for each in view.numa_nodes)
    return [
        *["cordoned"] * view.cordoned,
        *["outside nodeSelector"] * (not view.in_scope),
        *["node manager"] * (view.kind != "kubelet"),
        *[f"{idle} of {len(view.numa_nodes)} NUMA nodes idle"] * bool(view.numa_nodes),
        *held,
        *view.taints,
    ]
