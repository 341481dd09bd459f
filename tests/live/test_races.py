"""One slot, and the orders of events that could hand it out twice or not at all."""

import json
import signal

import pytest

from tests.support.manifests import node, pod
from tests.support.waiting import consistently, eventually


def test_a_slot_taken_between_plan_and_commit_is_replanned(api, bayplan):
    bayplan.configure(leaseSeconds=60)
    api.create(node("only", cpu=1))
    binder = bayplan.start_each(workers=3)["binder"]
    binder.signal(signal.SIGSTOP)
    api.create(pod("ours"))
    plans = eventually(lambda: bayplan.redis.xrange("bayplan:plans"))
    assert json.loads(plans[0][1]["plan"])["placements"][0][1] == "only"
    api.create(pod("foreign", nodeName="only", schedulerName="other"))
    eventually(lambda: len(bayplan.table("pods")) == 2)
    binder.signal(signal.SIGCONT)

    assert "Insufficient cpu" in api.wait_of("ours")[1]
    api.create(node("spare", cpu=1))
    assert api.node_of("ours") == "spare"


@pytest.mark.parametrize("empty_redis", [False, True])
def test_a_bind_that_the_watch_has_not_shown_survives_a_new_binder(api, bayplan, watch_gate, empty_redis):
    api.create(node("only", cpu=1), pod("z-first"))
    bayplan.start("ingester", BAYPLAN_KUBECONFIG=str(watch_gate.kubeconfig))
    for _ in range(3):
        bayplan.start("scheduler")
    eventually(lambda: bayplan.table("sync"))
    watch_gate.hide("z-first")
    binder = bayplan.start("binder")
    assert api.node_of("z-first") == "only"
    binder.kill()
    assert [each.get("node") for each in bayplan.table("pods").values()] == [None]
    if empty_redis:
        bayplan.redis.flushall()
    bayplan.start("binder")
    api.create(pod("a-second"))

    assert "Insufficient cpu" in api.wait_of("a-second")[1]
    consistently(lambda: api.placements() == {"z-first": "only"})


def test_a_pod_whose_bindings_are_refused_backs_off_and_lets_a_younger_one_bind(api, bayplan, refuse):
    api.create(node("only", cpu=1), pod("older"))
    in_force = refuse("pods/binding", pod("older"), {"target": {"name": "only"}})
    bayplan.run(workers=3)
    reason, message = api.wait_of("older")
    assert reason == "SchedulerError"
    assert "not this one" in message
    api.create(pod("younger"))
    assert api.node_of("younger") == "only"

    api.delete(in_force)
    api.create(node("spare", cpu=1))
    assert api.node_of("older") == "spare"
