"""The records that describe a machine, and the row that it keeps while any of them or any seat needs it."""

from collections.abc import Iterator
from contextlib import contextmanager

from bayplan.cluster.tables import Tables
from bayplan.model.machines import Load, Shares, Topology


def put_node(cluster: Tables, table: str, name: str, record: object) -> None:
    if record != getattr(cluster.machines, table).get(name):
        row = claim_row(cluster, name)
        cluster.machines.put(table, name, row, record)
        cluster.nodes.put(name, cluster.machines.merged(name))
        release_if_unused(cluster, name, row)
        cluster.void_everything()


def put_reclaimed(cluster: Tables, table: str, name: str, amounts: dict[str, int] | None) -> None:
    """It changes every few seconds, so it voids nothing unless it needs a new column."""
    if not cluster.nodes.allocatable.keys() >= set(amounts or ()):
        put_node(cluster, table, name, amounts)
        return
    with _changing(cluster, name) as row:
        cluster.machines.put(table, name, row, amounts)
        if node := cluster.machines.merged(name):
            old = cluster.nodes.records[name].allocatable
            if any(amount > old.get(resource, 0) for resource, amount in node.allocatable.items()):
                cluster.news.freed.add(row)
            cluster.nodes.resize(name, node)
            cluster.forget_capacity()


def put_load(cluster: Tables, table: str, name: str, load: Load | None) -> None:
    with _changing(cluster, name) as row:
        cluster.machines.put(table, name, row, load)


def put_topology(cluster: Tables, _: str, name: str, topology: Topology | None) -> None:
    with _changing(cluster, name) as row:
        cluster.numa.put_topology(name, row, topology)
    cluster.void_everything()


def put_numa_reports(cluster: Tables, _: str, name: str, reports: dict[str, Shares] | None) -> None:
    with _changing(cluster, name) as row:
        cluster.numa.put_reports(name, row, reports)
        cluster.news.freed.add(row)


def put_images(cluster: Tables, _: str, node: str, images: dict[str, int] | None) -> None:
    cluster.images.put(node, images)
    cluster.own_revision += 1


def claim_row(cluster: Tables, name: str) -> int:
    if (row := cluster.nodes.rows.get(name)) is None:
        row = cluster.nodes.claim_row(name)
        if cluster.nodes.size > len(cluster.usage.residents):
            cluster.usage.grow(cluster.nodes.size)
            cluster.levels.grow(cluster.nodes.size)
            cluster.machines.grow(cluster.nodes.size)
            cluster.numa.grow(cluster.nodes.size)
            cluster.void_everything()
    return row


def release_if_unused(cluster: Tables, name: str, row: int) -> None:
    if not (
        name in cluster.nodes.records
        or cluster.usage.residents[row]
        or name in cluster.machines
        or name in cluster.numa
    ):
        cluster.nodes.release_row(name)


@contextmanager
def _changing(cluster: Tables, name: str) -> Iterator[int]:
    """Yield a node's row, which caches then refresh as if a pod had come or gone."""
    yield (row := claim_row(cluster, name))
    cluster.usage.changed.extend((row,))
    release_if_unused(cluster, name, row)
