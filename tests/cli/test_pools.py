import re

import msgspec

from bayplan.cli.pools import print_pools
from bayplan.insight.pool_views import NodeClass, Pools, view_pools
from tests.support.gangs import GPU, gang, grouped
from tests.support.manifests import node, pod
from tests.support.world import World

NODE_CLASS, POOL = "bayplan.dev/node-class", "bayplan.dev/pool"


def machine(name, node_class, pool=None, cpu=4):
    return node(name, cpu=cpu, labels={NODE_CLASS: node_class, **({POOL: pool} if pool else {})})


def cpu_of(world):
    """For each pool: nodes, capacity, allocated, held, free and waiting."""
    return {
        f"{pool.node_class}/{pool.name}": (pool.nodes, *msgspec.structs.astuple(pool.resources["cpu"]))
        for pool in view_pools(world.cluster).pools
    }


def printed(capsys, pools):
    print_pools(pools)
    return [re.split(r" {2,}", line.strip()) for line in capsys.readouterr().out.splitlines()]


def test_classes_may_share_the_name_of_a_pool():
    machines = [machine("a", "x", "p"), machine("b", "x", "p"), machine("c", "y", "p"), machine("d", "y")]
    world = World(*machines, node("plain"), pod("bound", nodeName="a"), pod("too-large", 5, nodeName="b"))
    assert cpu_of(world) == {
        "x/p": (2, 8000, 6000, 0, 3000, 0),
        "y/default": (1, 4000, 0, 0, 4000, 0),
        "y/p": (1, 4000, 0, 0, 4000, 0),
    }


def test_a_job_waits_for_its_class_until_it_runs_in_a_pool():
    running = gang("running", 6, size=4, wishes={"node_class": "x"})
    world = World(machine("a", "x", "p"), machine("b", "x", "q", cpu=2), *running, max_hold=0).settle()
    world.put(*gang("new", 3, wishes={"node_class": "x"}), *gang("classless", 9))
    world.put(*gang("foreign", 1, wishes={"node_class": "x"}, schedulerName="other"))
    assert cpu_of(world) == {"x/p": (1, 4000, 4000, 0, 0, 2000), "x/q": (1, 2000, 0, 0, 2000, 0)}
    assert view_pools(world.cluster).classes == [NodeClass("x", 2, {"cpu": 3000, "pods": 3})]


def test_held_room_is_neither_allocated_nor_free(capsys):
    world = World(machine("a", "x"))
    assert "HELD" not in printed(capsys, view_pools(world.cluster))[0]
    world.put(*grouped("g", 1, [pod("driver")], minResources={"cpu": "3"}))
    header, first, *_ = printed(capsys, view_pools(world.settle().cluster))
    assert header == [
        "CLASS",
        "POOL",
        "NODES",
        "RESOURCE",
        "CAPACITY",
        "ALLOCATED",
        "HELD",
        "FREE",
        "WAITING",
    ]
    assert first == ["x", "default", "1", "cpu", "4.0", "1.0", "2.0", "1.0", "0.0"]


def test_demand_for_a_class_without_nodes_is_shown(capsys):
    world = World(*gang("g", 2, requests={GPU: 8}, wishes={"node_class": "absent"}))
    rows = printed(capsys, view_pools(world.cluster))[1:]
    assert rows == [["absent", "(none)", "0", "cpu", "2.0"], [GPU, "16"], ["pods", "2"]]


def test_names_are_neither_markup_nor_cut_short(capsys):
    name = f"[bold]:smile:[/]{'x' * 200}"
    assert printed(capsys, Pools([], [NodeClass(name, 0, {"[/oops]": 1})]))[1] == [
        name,
        "(none)",
        "0",
        "[/oops]",
        "1",
    ]


def test_a_cluster_without_pools_says_what_makes_one(capsys):
    assert NODE_CLASS in printed(capsys, view_pools(World(node("plain")).cluster))[0][0]
