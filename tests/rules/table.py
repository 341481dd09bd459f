"""A row is the cluster's objects, a pod, and by node the reason for refusing it, or "" for taking it."""

import pytest

from tests.support.world import World

FITS = ""


def rows(names, table):
    return pytest.mark.parametrize(names, table.values(), ids=list(table))


def verdicts(objects, pending):
    world = World(*objects)
    feasible, nodes = world.feasible(pending), world.cluster.nodes
    fit = world.fits.of(world.cluster.pods[pending["metadata"]["name"]])
    found = {name: fit.objection(nodes.rows[name]) for name in nodes.records}
    assert feasible == {name for name, reason in found.items() if reason == FITS}
    assert all(reason in world.why_not(pending) for reason in found.values())
    return found


def on_one_node(objects, pending):
    (reason,) = verdicts(objects, pending).values()
    return reason


def wakes(objects, cure):
    """Park the pod `p`, put an object or delete one by kind and name, and return where the pod goes."""
    world = World(*objects, workers=2).settle()
    assert (world.waits["p"].reason, world.placed.get("p")) == ("Unschedulable", None)
    if isinstance(cure, tuple):
        world.delete(*cure)
    else:
        world.put(cure)
    return world.settle().placed.get("p")


def with_metadata(manifest, **fields):
    return manifest | {"metadata": manifest["metadata"] | fields}


def terminating(manifest):
    return with_metadata(manifest, deletionTimestamp="2027-01-01T00:00:00Z")


def owned(manifest, uid="p"):
    return with_metadata(manifest, ownerReferences=[{"kind": "Pod", "uid": uid, "controller": True}])
