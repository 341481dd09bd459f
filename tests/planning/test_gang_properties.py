"""Random gangs, clusters and worker counts: whatever happens, no gang is left partly bound."""

import random
from collections import Counter

import pytest

from bayplan.cluster.state import Cluster
from bayplan.planning.fit import Fits
from bayplan.planning.gangs import GangAttempt
from bayplan.planning.placement import Placer
from benchmarks.gang_search import compare
from tests.cluster.test_fold import final_records, ledgers
from tests.support.gangs import annotated, grouped, names
from tests.support.groups import controlled_by
from tests.support.manifests import HOST, node, pod, repel
from tests.support.world import World, through_json, timestamp


def random_node(rng, index):
    labels = {"rack": f"r{index % 3}", "bayplan.dev/node-class": "c", "bayplan.dev/pool": f"p{index % 2}"}
    return node(f"n{index}", cpu=rng.choice([2, 4, 8]), labels=labels)


class Job:
    def __init__(self, rng, name):
        self.name, count = name, rng.randint(1, 7)
        self.minimum = rng.choice([count, count, rng.randint(1, count)])
        self.key = rng.choice([None, None, "rack", "bayplan.dev/pool"])
        wishes = {"rack": {"topology_required": "rack"}, "bayplan.dev/pool": {"node_class": "c"}}.get(
            self.key, {}
        )
        spec = {
            "priority": rng.choice([0, 0, 1, 2]),
            "restartPolicy": rng.choice(["Never", "Never", "Always"]),
            **rng.choice([{}, {"activeDeadlineSeconds": rng.randint(1, 300)}]),
            **rng.choice([{}, {}, {"preemptionPolicy": "Never"}]),
            **rng.choice([{}, {}, {}, {"affinity": repel(HOST, app=name)}]),
        }
        sizes = rng.choice([[1], [2], [1, 2, 3]])
        members = [
            annotated(
                pod(
                    f"{name}-{i}",
                    rng.choice(sizes),
                    labels={"app": name},
                    metadata=controlled_by(name),
                    **spec,
                ),
                **wishes,
            )
            for i in range(count)
        ]
        if rng.random() < 0.5:
            self.to_come = [annotated(each, gang_size=self.minimum) for each in members]
        else:
            more = rng.choice([{}, {"minResources": {"cpu": str(rng.randint(1, 12))}}])
            self.to_come = grouped(
                name, self.minimum, members, scheduleTimeoutSeconds=rng.choice([0, 90]), **more
            )
        self.pods = names(self.to_come)
        rng.shuffle(self.to_come)


def check(world, jobs):
    """Recount from the manifests. A gang's victims count as gone, but keep their room."""
    nodes = {name: each for (kind, name), each in world.objects.items() if kind == "Node"}
    placed, used = world.on_nodes(), Counter()
    for uid, name in placed.items():
        used[name] += int(world.objects["Pod", uid]["spec"]["containers"][0]["resources"]["requests"]["cpu"])
    assert all(used[name] <= int(each["status"]["allocatable"]["cpu"]) for name, each in nodes.items())
    for job in jobs:
        staying = [uid for uid in job.pods if uid in placed and uid not in world.cluster.evictions]
        assert not staying or len(staying) >= job.minimum
        assert not job.key or len({nodes[placed[uid]]["metadata"]["labels"][job.key] for uid in staying}) <= 1


def step(world, rng, jobs):
    match rng.randrange(9):
        case 0:
            jobs.append(Job(rng, f"j{len(jobs)}"))
        case 1 | 2 | 3 if arriving := [job for job in jobs if job.to_come]:
            job, count = rng.choice(arriving), rng.randint(1, 8)
            created = {"creationTimestamp": timestamp(world.now)}
            world.put(*(each | {"metadata": each["metadata"] | created} for each in job.to_come[:count]))
            del job.to_come[:count]
        case 4 if rng.random() < 0.5:
            job = rng.choice(jobs)
            job.to_come = []
            world.delete("Pod", *(uid for uid in job.pods if ("Pod", uid) in world.objects))
        case 5:
            rng.choice([world.bind_assumed, world.finish_evictions])()
        case 6:
            world.advance(rng.choice([1, 40, 200]))
        case _:  # Plans are judged on a state that has moved on.
            cycles = [world.plan(worker) for worker in range(len(world.planners))]
            for cycle in rng.sample(cycles, len(cycles)):
                world.judge(cycle)
                check(world, jobs)


def gangs(cluster):
    return {
        key: (gang.terms, gang.waiting, gang.placed, gang.live, gang.bound, gang.running, gang.missing)
        for key, gang in cluster.gangs.items()
    }


@pytest.mark.parametrize("seed", [*range(25), 76, 110, 180, 299, 533])
def test_no_gang_is_partly_bound_and_none_that_fits_is_left_waiting(seed):
    rng = random.Random(seed)
    machines = [random_node(rng, index) for index in range(rng.choice([2, 3, 5, 8, 12, 130]))]
    world = World(*machines, workers=rng.randint(1, 4), hold_after=30, max_hold=400)
    jobs = [Job(rng, f"first{index}") for index in range(4)]
    for _ in range(150):
        step(world, rng, jobs)
        check(world, jobs)
        if rng.random() < 0.1:
            cluster = world.advance(0).cluster
            for gang in [gang for gang in cluster.gangs.values() if gang.is_short and gang.waiting]:
                with cluster.trial():
                    assert not GangAttempt(Placer(Fits(cluster)), gang, world.now).start()
    rebuilt = Cluster()
    rebuilt.apply(through_json(final_records(world.log)))
    world.plan(0)
    for cluster in (world.cluster, world.planners[0].cluster):
        assert (ledgers(cluster), gangs(cluster)) == (ledgers(rebuilt), gangs(rebuilt))
    world.delete("Pod", *(uid for kind, uid in world.objects if kind == "Pod"))
    assert not world.advance(0).cluster.holds
    assert not world.cluster.turns


def test_the_search_finds_what_brute_force_finds():
    outcome = compare(range(300))
    assert outcome.possible > 100
    assert outcome.missed <= outcome.possible // 100
