"""`bayplan pools`: what each pool offers, what is taken and what waits for it."""

from bayplan.cli.output import Table, format_amount, print_json, print_text
from bayplan.cli.snapshot import take_snapshot
from bayplan.cli.source import Source
from bayplan.insight.pool_views import Pools, view_pools
from bayplan.model.groups import NODE_CLASS


def show_pools(source: Source, as_json: bool) -> None:
    pools = view_pools(take_snapshot(source).cluster)
    if as_json:
        print_json(pools)
    else:
        print_pools(pools)


def print_pools(pools: Pools) -> None:
    if not pools.classes:
        print_text(f"There are no pools: no node has the label {NODE_CLASS}.")
        return
    has_holds = any(each.held for pool in pools.pools for each in pool.resources.values())
    columns = ["capacity", "allocated", *(["held"] if has_holds else []), "free", "waiting"]
    table = Table("CLASS", "POOL", "NODES", "RESOURCE", *map(str.upper, columns))
    for node_class in pools.classes:
        for pool in (each for each in pools.pools if each.node_class == node_class.name):
            cells = (
                _lines({name: getattr(each, column) for name, each in pool.resources.items()})
                for column in columns
            )
            table.add_row(node_class.name, pool.name, f"{pool.nodes:,}", "\n".join(pool.resources), *cells)
        if waiting := node_class.waiting:
            where, blanks = "(any)" if node_class.nodes else "(none)", [""] * (len(columns) - 1)
            nodes = f"{node_class.nodes:,}"
            table.add_row(node_class.name, where, nodes, "\n".join(waiting), *blanks, _lines(waiting))
    print_text(table)


def _lines(amounts: dict[str, int]) -> str:
    return "\n".join(format_amount(name, amount) for name, amount in amounts.items())
