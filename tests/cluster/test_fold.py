"""The state after any history equals one rebuilt from its last records, and so does every answer from it."""

import random

import numpy as np
import pytest

from bayplan.cluster import seating
from bayplan.cluster.columns import ALL
from bayplan.cluster.state import Cluster
from bayplan.ingester.ledger import Ledger
from bayplan.model.changes import Changes
from bayplan.model.decisions import Assumption, Eviction, Hold
from bayplan.planning.fit import Fits
from bayplan.planning.preemption import Preemptor
from bayplan.planning.queue_views import view_queues
from bayplan.store.writer import encode
from tests.cluster.random_objects import NAMESPACES, NODES, PODS, random_object, random_pod
from tests.support.queues import queue
from tests.support.world import NOW, World, kind_of, through_json


def final_records(log):
    merged = Changes()
    for changes in log:
        merged.merge(changes)
    return Changes(
        **{name: {k: r for k, r in table.items() if r is not None} for name, table in merged.tables()}
    )


def ledgers(cluster):
    """Everything that is derived from the records, by node name, since rows differ."""

    def by_name(column):
        return {cluster.nodes.names[row]: column[row] for row in np.flatnonzero(column)}

    def table(columns):
        return {
            key: amounts
            for key in ("cpu", "memory", "pods", *columns)
            if (amounts := by_name(columns.read(key)))
        }

    usage, storage, devices = cluster.usage, cluster.storage, cluster.devices
    return {
        "residents": {name: usage.residents[row].copy() for name, row in cluster.nodes.rows.items()},
        "usage": [table(columns) for columns in (cluster.nodes.allocatable, usage.requested)],
        "ports": {
            (port, cluster.nodes.names[row]): n
            for port, rows in usage.ports.items()
            for row, n in rows.items()
        },
        "scored": [by_name(column) for column in (usage.scored_cpu, usage.scored_memory, usage.unreadable)],
        "levels": {key: (level.pods, table(level.requested)) for key, level in cluster.levels.items()},
        "indexes": [
            {key: dict(members) for key, members in index.items()}
            for index in (storage.users, storage.promises, storage.promised, devices.taken, devices.promises)
        ],
        "allowances": {key: cluster.budget_index.allowance(key) for key in cluster.budgets},
    }


def answers(fits):
    cluster, found = fits.cluster, {}
    for uid in sorted(uid for uid in cluster.pods if cluster.unplaced(uid)):
        pod, names = cluster.pods[uid], sorted(cluster.nodes.records)
        rows = np.array([cluster.nodes.rows[name] for name in names], int)
        fit = fits.of(pod)
        allowed = fit.allows(ALL)[rows]
        scores = sum(preference(rows[allowed]) for preference in fit.preferences) if allowed.any() else 0
        found[uid] = [allowed.tolist(), np.asarray(scores).tolist(), fit.diagnose().wait]
        if uid not in cluster.holds and not allowed.any():
            preemptor = Preemptor(fits, pod, NOW)
            clearances = [preemptor.clear(row) for row in rows.tolist()]
            found[uid].append([clearance and clearance[1:3] for clearance in clearances])
            if preemptor.has_prospects:  # The bounds that steer the search never hide a node.
                assert bool(preemptor.search()) == any(clearances)
    return found


def step(world, rng):
    uid, name = rng.choice(PODS), rng.choice(NODES)
    match rng.randrange(12):
        case 0 | 1 | 2:
            world.put(*(random_object(rng) for _ in range(rng.randint(1, 4))))
        case 3 | 4 | 5:
            world.put(*(random_pod(rng) for _ in range(rng.randint(1, 4))))
        case 6 if deletable := sorted(key for key in world.objects if key[0] != "Namespace"):
            world.delete(*rng.choice(deletable))
        case 7:
            table, record = rng.choice(
                [
                    ("assumed", Assumption(name)),
                    ("holds", Hold(name)),
                    ("evictions", Eviction("x", uid, "default/b0")),
                ]
            )
            world.decide(table, uid, rng.choice([record, None]))
        case 8:
            world.bind_assumed()
        case 9:
            world.finish_evictions()
        case _:
            world.judge(world.plan(rng.randrange(len(world.planners))))


@pytest.mark.parametrize("seed", range(25))
def test_the_fold_equals_a_rebuild(seed):
    rng = random.Random(seed)
    world = World(*NAMESPACES, *(random_object(rng) for _ in range(30)), workers=2)
    for _ in range(12):
        for _ in range(8):
            step(world, rng)
        rebuilt = Cluster()
        rebuilt.apply(through_json(final_records(world.log)))
        assert answers(world.fits) == answers(Fits(rebuilt))
        world.plan(0)  # Planning, like the trials just made for the answers, must leave no trace.
        assert ledgers(world.cluster) == ledgers(world.planners[0].cluster) == ledgers(rebuilt)


@pytest.mark.parametrize("seed", range(20))
def test_the_log_adds_up_to_a_fresh_list(seed):
    rng, world, fresh = random.Random(seed), World(), Ledger(Changes())
    for _ in range(150):
        step(world, rng)
    for manifest in world.objects.values():
        fresh.put(kind_of(manifest), *kind_of(manifest).reduce(encode(manifest)))
    logged, listed = final_records(world.log), final_records([fresh.take_batch()])
    for name in ("sync", "control", "assumed", "holds", "turns", "evictions"):
        logged.table(name).clear()
    assert logged == listed


@pytest.mark.parametrize("seed", [*range(25), 878])
def test_no_pod_that_fits_is_left_waiting(seed):
    rng = random.Random(seed)
    world = World(*NAMESPACES, *(random_object(rng) for _ in range(30)), workers=3)
    for _ in range(80):
        step(world, rng)
        cluster = world.settle().cluster
        waiting = [uid for uid in cluster.pods if cluster.plannable(uid) and uid not in cluster.holds]
        assert not [uid for uid in waiting if world.fits.of(cluster.pods[uid]).allows(ALL).any()]


@pytest.mark.parametrize("is_brief", [False, True])
@pytest.mark.parametrize("seed", range(15))
def test_a_crowd_counts_like_its_pods_one_by_one(seed, is_brief, monkeypatch):
    rng = random.Random(seed)
    world = World(*NAMESPACES, *(random_object(rng) for _ in range(40)), queue("default", limit={"cpu": 99}))
    for _ in range(40):
        step(world, rng)
    monkeypatch.setattr(seating, "MIN_CROWD", 1)
    crowded = Cluster(is_brief=is_brief)
    crowded.apply(through_json(final_records(world.log)))
    assert (answers(Fits(crowded)), ledgers(crowded)) == (answers(world.fits), ledgers(world.cluster))
    assert view_queues(crowded) == view_queues(world.cluster)
    crowded.apply(Changes(pods=dict.fromkeys(crowded.pods), holds=dict.fromkeys(crowded.holds)))
    assert not crowded.levels
    assert not any(column.any() for column in crowded.usage.requested.values())
