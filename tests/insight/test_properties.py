"""What `explain` and `plan` foresee is what several workers and a binder then do."""

import random
from collections import Counter

import msgspec
import pytest

from bayplan.insight.explain import explain_pod
from bayplan.insight.what_if import Question, forecast
from bayplan.kube.manifests.submission import submit_objects
from tests.cluster.test_fold import ledgers
from tests.support.crowded import random_nodes, random_queues, random_workload
from tests.support.edits import Editor
from tests.support.world import World

PRIORITIES = (0, 0, 0, 10)


def run_to_rest(world):
    while world.settle().bind_assumed().finish_evictions():
        pass
    return world.advance(5)  # Only then do gangs say that members are missing.


def busy_world(seed, workers=3):
    rng = random.Random(seed)
    world = World(*random_nodes(rng), *random_queues(rng), workers=workers, hold_after=10**7)
    for index in range(rng.randint(5, 12)):
        run_to_rest(world.arrive(*random_workload(rng, f"w{index}", PRIORITIES)))
    return world, rng


def carry_out(world, remedy):
    editor = Editor(world.objects.values(), msgspec.to_builtins(remedy.edits))
    world.delete("Pod", *(each["metadata"]["uid"] for each in editor.removed))
    for uid in [uid for uid in world.cluster.holds if uid not in world.cluster.pods]:
        world.decide("holds", uid, None)
    world.put(*editor.changed)
    return run_to_rest(world.arrive(*editor.added))


def check_remedies(seed):
    """Return the cause and the number of remedies of each pod tried."""
    world, rng = busy_world(seed)
    before, tried = ledgers(world.cluster), []
    for uid in rng.sample(sorted(world.cluster.unbound), min(len(world.cluster.unbound), 3)):
        answer = explain_pod(world.cluster, uid, world.now)
        assert ledgers(world.cluster) == before
        if uid in world.waits and not world.cluster.pods[uid].gated:
            assert answer.reason == world.waits[uid].reason
        for remedy in answer.remedies:
            assert uid in carry_out(busy_world(seed)[0], remedy).on_nodes(), (uid, remedy.words)
        tried.append((answer.cause, len(answer.remedies)))
    return tried


def test_each_suggested_change_lets_the_pod_bind():
    tried = [each for seed in range(20) for each in check_remedies(seed)]
    causes = Counter(cause for cause, _ in tried)
    assert causes.keys() >= {"capacity", "fragmentation", "constraints", "quota", "queue", "members", "gated"}
    assert sum(remedies > 0 for _, remedies in tried) >= 0.9 * len(tried)


@pytest.mark.parametrize("seed", range(30))
def test_a_plan_comes_true(seed):
    world, rng = busy_world(seed, workers=1)
    before, running = ledgers(world.cluster), set(world.on_nodes())
    pods = random_workload(rng, "new", (0, 10, 20))
    classless = [each | {"spec": each["spec"] | {"priority": None}} for each in pods]
    submission = submit_objects(classless, world.cluster, "default", world.now)
    for pod in submission.changes.pods.values():  # No class is needed in this world.
        pod.priority, pod.created = pods[0]["spec"].get("priority", 0), world.now
    question = Question(submission.changes, {"new": list(submission.changes.pods)})
    answer = forecast(world.cluster, question, world.now, lambda _: lambda: False)
    assert ledgers(world.cluster) == before

    placed = run_to_rest(world.arrive(*pods)).on_nodes()
    assert answer.workloads[0].placed == world.on_nodes("new")
    assert answer.fits == (len(world.on_nodes("new")) == len(pods))
    assert {victim.pod.partition("/")[2] for victim in answer.evictions} == running - placed.keys()
