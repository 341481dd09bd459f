"""Crashes, outages and an emptied Redis, in the middle of a backlog."""

import signal

import pytest

from tests.support.api import path_of
from tests.support.manifests import node, nodes, pod, pods, resource
from tests.support.waiting import consistently, eventually

NODES, SLOTS = 120, 600


def start_on_a_backlog(api, bayplan):
    """Return once binding has begun, with most pods still to go."""
    api.create(*nodes(NODES, cpu=SLOTS // NODES), *pods("p", SLOTS + 10))
    services = {name: bayplan.start(name) for name in ("ingester", "scheduler", "binder", "jobs")}
    bayplan.start("scheduler")
    eventually(lambda: bayplan.redis.hlen("bayplan:assumed"), interval=0.002)
    return services


def assert_exactly_full(api):
    api.until_bound(SLOTS)
    eventually(lambda: len(api.waits()) == 10, interval=0.5)
    assert len(api.placements()) == SLOTS
    api.assert_no_overcommit()


@pytest.mark.parametrize("victim", ["ingester", "scheduler", "binder"])
def test_killing_a_service(api, bayplan, victim):
    start_on_a_backlog(api, bayplan)[victim].kill()
    assert len(bayplan.table("assumed")) > 0
    successor = bayplan.start(victim)
    assert_exactly_full(api)
    eventually(lambda: not bayplan.table("assumed"))
    assert ("resuming the watches" in successor.log) == (victim == "ingester")


@pytest.mark.parametrize("binder_survives", [True, False])
def test_emptying_redis(api, bayplan, binder_survives):
    services = start_on_a_backlog(api, bayplan)
    bayplan.redis.flushall()
    if not binder_survives:
        services["binder"].kill()
        bayplan.start("binder")
    assert_exactly_full(api)


def test_restarting_redis_and_the_api_server(api, bayplan, plane, redis_server):
    services = start_on_a_backlog(api, bayplan)
    redis_server.kill()
    plane.stop_api_server()
    redis_server.start()
    plane.start_api_server()
    assert_exactly_full(api)
    assert all(process.alive for process in services.values())


def test_a_frozen_binder_is_replaced_and_does_no_harm_when_it_thaws(api, bayplan):
    frozen = start_on_a_backlog(api, bayplan)["binder"]
    frozen.signal(signal.SIGSTOP)
    bayplan.start("binder").until_logged('"binding"')
    frozen.signal(signal.SIGCONT)
    frozen.until_logged("lost the Lease")
    assert_exactly_full(api)


def test_a_second_installation_waits_names_the_holder_and_takes_over(api, bayplan, second_bayplan):
    api.create(node("only", cpu=2), pod("first"))
    running = bayplan.run(workers=1)
    api.node_of("first")
    second_bayplan.start("run").until_logged(f'"holder":"{bayplan.control["binder"]}"')
    consistently(lambda: not second_bayplan.control)

    assert running.stop() == 0
    api.create(pod("second"), pod("third"))
    api.node_of("second")
    assert "Insufficient cpu" in api.wait_of("third")[1]


def test_a_clean_stop_releases_the_lease(api, bayplan):
    bayplan.configure(leaseSeconds=600)
    api.create(node("only"))
    assert bayplan.start_each(workers=1)["binder"].stop() == 0
    bayplan.start("binder")
    api.create(pod("p"))
    assert api.node_of("p") == "only"


def test_a_broken_record_has_redis_rebuilt(api, bayplan):
    api.create(node("only"), pod("first"))
    bayplan.run(workers=1)
    api.node_of("first")
    epoch = bayplan.redis.hget("bayplan:meta", "epoch")
    bayplan.redis.hset("bayplan:pods", "junk", "{not json")
    bayplan.start("scheduler")
    eventually(lambda: bayplan.redis.hget("bayplan:meta", "epoch") not in (epoch, None))
    api.create(pod("second"))
    assert api.node_of("second") == "only"


def test_a_binder_and_jobs_give_way_while_the_ingester_is_of_another_release(api, bayplan):
    def is_held():
        return api.get(path_of(released))["spec"].get("holderIdentity")

    api.create(released := resource("coordination.k8s.io/v1", "Lease", "bayplan-binder", "kube-system"))
    redis, lane = bayplan.redis, "bayplan:lane:movements"
    bayplan.start("binder")
    bayplan.start("jobs")
    eventually(lambda: is_held() and redis.exists(lane))
    redis.hset("bayplan:meta", "origin", "0/older")
    eventually(lambda: not is_held() and redis.ttl(lane) < 4)
    redis.flushall()
    eventually(lambda: is_held() and redis.exists(lane))
