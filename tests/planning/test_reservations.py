import random
from collections import Counter

import pytest

from bayplan.model.queues import Served
from bayplan.planning.booking_terms import state_of
from bayplan.planning.successors import rooms_of_terminating
from tests.support.gangs import annotated, gang, grouped
from tests.support.manifests import HOST, container, node, nodes, pod, pods, repel
from tests.support.queues import in_queue, queue
from tests.support.reservations import movement, replica, reservation
from tests.support.world import NOW, World, timestamp

R = {"app": "r"}


def world_of(*objects, workers=3, **policy):
    world = World(workers=workers, **policy)
    world.decide("served", "reservations", Served())
    return world.arrive(*objects).advance(1)


def state(world, name="r"):
    return state_of(world.cluster, f"reservation/default/{name}")


def terminate(world, uid, seconds=30):
    manifest = world.objects["Pod", uid]
    world.put(
        manifest | {"metadata": manifest["metadata"] | {"deletionTimestamp": timestamp(world.now + seconds)}}
    )


def test_slots_are_for_the_selected_pods_of_its_namespace_alone():
    world = world_of(node("a", cpu=3), reservation("r", 2))
    assert (state(world).phase, state(world).nodes) == ("Reserved", {"a": 2})
    world.arrive(*pods("other", 2), pod("foreign", labels=R, namespace="elsewhere"))
    assert len(world.placed) == 1
    assert "held for other work" in world.waits["other-0001"].message
    world.arrive(*pods("own", 3, labels=R))
    assert sorted(world.on_nodes("own")) == ["own-0000", "own-0001"]
    assert (state(world).phase, state(world).used, world.cluster.holds) == ("Used", 2, {})


def test_a_pod_takes_its_slot_before_free_room():
    world = world_of(*nodes(200, cpu=4), reservation("r", 3, nodeName="n0150"))
    assert set(world.arrive(*pods("own", 3, labels=R)).placed.values()) == {"n0150"}


@pytest.mark.parametrize(("cpu", "used"), [("500m", 1), (1, 1), ("2500m", 3)])
def test_a_pod_uses_the_slots_that_cover_it(cpu, used):
    world = world_of(node("a", cpu=4), reservation("r", 4)).arrive(pod("own", cpu, labels=R))
    assert (world.placed, state(world).used, state(world).nodes) == ({"own": "a"}, used, {"a": 4 - used})


def test_a_gang_takes_the_slots_and_free_room_for_the_rest():
    world = world_of(*nodes(5, cpu=2), reservation("r", 3, 2))
    booked = set(state(world).nodes)
    world.arrive(*gang("g", 4, 2, labels=R))
    assert (len(world.placed), booked < set(world.placed.values()), state(world).phase) == (4, True, "Used")


def test_a_gang_that_waits_wakes_when_it_gets_slots():
    world = world_of(node("a", cpu=2), reservation("r", 2, app="nobody")).arrive(*gang("g", 2, labels=R))
    assert not world.placed
    assert len(world.arrive(reservation("r", 2)).advance(1).placed) == 2


def test_it_books_all_or_nothing_and_never_evicts():
    world = world_of(node("a", cpu=3), pod("old", 2, nodeName="a", priority=-5), reservation("r", 2))
    assert (state(world).phase, world.cluster.holds, world.cluster.evictions) == ("Pending", {}, {})
    assert state(world).message == "only 1 of 2 slots fit: 0/1 nodes are available: 1 Insufficient cpu."
    world.delete("Pod", "old")
    assert state(world.advance(1)).phase == "Reserved"


@pytest.mark.parametrize("is_older", [True, False])
def test_freed_room_goes_to_the_older(is_older):
    world = world_of(node("a", cpu=1), pod("old", nodeName="a"))
    for manifest in (reservation("r"), pod("p"))[:: 1 if is_older else -1]:
        world.arrive(manifest).advance(5)
    world.delete("Pod", "old")
    world.settle() if is_older else world.advance(1)
    assert (bool(world.cluster.holds), bool(world.placed)) == (is_older, not is_older)


def test_it_is_charged_to_its_queue_and_lends_the_quota_to_its_pods():
    world = world_of(*nodes(3), queue("q", limit={"cpu": 2}), *in_queue("q", [reservation("r", 2)]))
    assert world.cluster.queues.account("q").used["cpu"] == 2000
    world.arrive(*in_queue("q", [pod("other"), *pods("own", 3, labels=R), reservation("more")])).advance(1)
    assert sorted(world.placed) == ["own-0000", "own-0001"]
    assert (world.waits["other"].reason, state(world, "more").phase) == ("OverQuota", "Pending")


def test_it_expires_and_wakes_those_that_waited():
    world = world_of(node("a", cpu=1), reservation("r", ttlSeconds=500), max_reservation=100).arrive(pod("p"))
    assert not world.advance(90).placed
    assert (world.advance(10).placed, state(world).phase) == ({"p": "a"}, "Expired")


def test_config_caps_one_and_a_namespace():
    world = world_of(*nodes(9), reservation("large", 5), reservation("r", 3), max_slots=4)
    world.arrive(reservation("more", 2), reservation("other", 2, namespace="other")).advance(1)
    assert [state(world, name).phase for name in ("large", "r", "more")] == ["Invalid", "Reserved", "Pending"]
    assert Counter(hold.stand_in.pod.namespace for hold in world.cluster.holds.values()) == {
        "default": 3,
        "other": 2,
    }


def test_a_bad_spec_says_so_and_stops_no_other():
    world = world_of(node("a"), reservation("bad", cpu="lots"), reservation("r"))
    assert (state(world, "bad").phase, "lots" in state(world, "bad").message) == ("Invalid", True)
    assert state(world).phase == "Reserved"


def test_a_lost_slot_is_booked_again():
    world = world_of(node("a", cpu=1), reservation("r")).arrive(pod("urgent", priority=5))
    assert (world.placed, state(world.advance(1)).phase) == ({"urgent": "a"}, "Pending")
    assert state(world.arrive(node("b")).advance(1)).nodes == {"b": 1}
    assert state(world.arrive(node("b", unschedulable=True), node("c")).advance(1)).nodes == {"c": 1}


def test_deleting_it_frees_the_room():
    world = world_of(node("a", cpu=1), reservation("r")).arrive(pod("p"))
    world.delete("Reservation", "r")
    assert (world.advance(1).placed, world.cluster.bookings) == ({"p": "a"}, {})


def test_the_status_restores_it_and_a_finished_one_stays_finished():
    status = {"phase": "Reserved", "nodes": {"n0003": 1, "gone": 1}, "used": 1}
    world = world_of(
        *nodes(5, cpu=1),
        reservation("r", 3) | {"status": status},
        reservation("done") | {"status": {"phase": "Used"}},
    )
    assert (state(world).used, len(world.cluster.holds), "n0003" in state(world).nodes) == (1, 2, True)


def full_with_backlog(*running, **policy):
    world = world_of(node("a", cpu=2), node("b", cpu=2), pod("x", 2, nodeName="b"), *running, **policy)
    return world.arrive(*pods("backlog", 3), replica("impostor", 2, namespace="other")).advance(5)


@pytest.mark.parametrize("is_graceful", [True, False])
def test_a_replaced_pod_gets_its_room_back(is_graceful):
    world = full_with_backlog(replica("old", 2, nodeName="a", keep_room="1m"))
    if is_graceful:
        terminate(world, "old")
        assert not world.arrive(replica("new", 2, revision="2")).placed
        assert world.waits["new"].reason == "WaitingForRoom"
    world.delete("Pod", "old")
    world.advance(20) if is_graceful else world.advance(20).arrive(replica("new", 2, revision="2"))
    assert (world.placed, world.cluster.holds) == ({"new": "a"}, {})


def test_kept_room_ends_with_its_time_or_the_configs():
    world = full_with_backlog(replica("old", 2, nodeName="a", keep_room="1h"), max_keep_room=50)
    world.delete("Pod", "old")
    assert not world.advance(49).placed
    assert len(world.advance(1).placed) == 2


@pytest.mark.parametrize("wishes", [{}, {"gang_size": 1}])
def test_a_replacement_waits_for_its_room_instead_of_preempting(wishes):
    world = full_with_backlog(replica("old", 2, nodeName="a", keep_room="1m", priority=9))
    terminate(world, "old", 600)
    world.arrive(annotated(replica("new", 2, priority=9), workload_type="service", **wishes))
    assert not world.cluster.evictions
    world.delete("Pod", "old")
    assert world.settle().placed == {"new": "a"}


def test_kept_room_keeps_the_quota_the_port_and_the_distance():
    needs = {"containers": [container(cpu=1, ports=[{"hostPort": 80}])], "affinity": repel(HOST, app="noisy")}
    old, new = in_queue("q", [replica("old", nodeName="a", keep_room=60, **needs), replica("new", **needs)])
    world = world_of(node("a"), queue("q", limit={"cpu": 1}), old)
    world.arrive(
        pod("port", containers=needs["containers"]),
        pod("noisy", labels={"app": "noisy"}),
        *in_queue("q", [pod("quota")]),
    )
    terminate(world, "old")
    world.arrive(new).delete("Pod", "old")
    assert world.settle().placed == {"new": "a"}


@pytest.mark.parametrize("machines", ["aa", "ab"])
def test_room_and_quota_are_kept_for_each_of_the_pods_that_terminate_together(machines):
    old = [
        replica(app, app=app, nodeName=name, keep_room=60) for app, name in zip("pq", machines, strict=True)
    ]
    world = world_of(node("a", cpu=2), node("b", cpu=1), queue("default", limit={"cpu": 2}), *old)
    terminate(world, "p", 600)
    terminate(world, "q", 600)
    assert (len(world.cluster.holds), world.cluster.queues.account("default").used["cpu"]) == (2, 2000)
    world.arrive(pod("backlog"), replica("new", app="q")).delete("Pod", "q")
    assert world.settle().placed == {"new": machines[1]}


def test_room_is_kept_on_a_node_that_a_victim_is_leaving():
    running = [replica("old", nodeName="a", keep_room=60, priority=9), pod("victim", nodeName="a")]
    world = world_of(node("a", cpu=2), *running).arrive(pod("high", priority=5))
    terminate(world, "old")
    assert sorted(hold.purpose for hold in world.cluster.holds.values()) == ["nomination", "reservation"]


def test_a_replacement_that_goes_elsewhere_frees_the_room():
    world = world_of(node("a", cpu=2), node("b", cpu=2), replica("old", 2, nodeName="a", keep_room=60))
    terminate(world, "old")
    assert (world.arrive(replica("new", 2)).placed, world.cluster.holds) == ({"new": "b"}, {})


def test_a_pod_without_labels_is_replaced_by_its_name():
    bare = [
        annotated(pod(name, 2, metadata={"uid": uid}), keep_room=60)
        for name, uid in (("p", "1"), ("q", "2"), ("p", "3"))
    ]
    world = world_of(node("a", cpu=2), bare[0]).bind_assumed().arrive(bare[1])
    world.delete("Pod", "1")
    assert world.arrive(bare[2]).placed == {"3": "a"}


def test_no_room_is_kept_for_a_victim_a_finished_pod_or_without_the_crd():
    world = world_of(node("a", cpu=2), replica("victim", 2, nodeName="a", keep_room=60)).arrive(
        pod("high", 2, priority=5)
    )
    assert (world.finish_evictions(), world.settle().placed) == (["victim"], {"high": "a"})
    world.arrive(
        node("b"), *(replica(name, nodeName="b", keep_room=60, restartPolicy="Never") for name in "pq")
    )
    world.finish("p")
    world.decide("served", "reservations", None)
    world.delete("Pod", "q")
    assert not world.cluster.bookings


def test_a_slot_for_a_running_pods_successor_opens_only_when_it_leaves():
    target = reservation("r", nodeName="b", replaces={"name": "old", "uid": "old"})
    world = world_of(node("a", cpu=2), node("b", cpu=2), replica("old", 2, nodeName="a"), target)
    assert not world.arrive(replica("sibling", 2)).placed
    world.delete("Pod", "sibling", "old")
    assert world.arrive(replica("new", 2)).placed == {"new": "b"}
    assert (state(world).claimant.pod, state(world).phase) == ("new", "Used")


def test_a_gang_at_its_minimum_cannot_be_moved():
    running = [each | {"spec": each["spec"] | {"nodeName": "a"}} for each in gang("g", 3, size=2)]
    wanted = [
        reservation(f"r{i}", nodeName="b", replaces={"name": f"g-000{i}", "uid": f"g-000{i}"})
        for i in range(2)
    ]
    world = world_of(node("a"), node("b"), *running, *wanted)
    assert sorted(state(world, name).phase for name in ("r0", "r1")) == ["Invalid", "Reserved"]


@pytest.mark.parametrize("seed", range(15))
def test_slots_and_pods_never_pass_a_node_or_a_limit(seed):
    rng, apps = random.Random(seed), ["x", "y", "z"]
    world = world_of(*nodes(4, cpu=4), queue("default", limit={"cpu": 14}), hold_after=10**6)
    for step in range(60):
        app, cpu, running = rng.choice(apps), rng.randint(1, 3), sorted(world.on_nodes())
        match rng.randrange(6):
            case 0:
                world.arrive(
                    reservation(f"r{step}", rng.randint(1, 3), cpu, app=app, ttlSeconds=rng.randint(5, 60))
                )
            case 1 | 2:
                world.arrive(
                    replica(
                        f"p{step}",
                        cpu,
                        app=app,
                        keep_room=rng.choice([None, 20]),
                        priority=rng.choice([0, 0, 1]),
                    )
                )
            case 3:
                world.arrive(*gang(f"g{step}", 2, cpu, labels={"app": app}))
            case _ if running:
                world.delete("Pod", rng.choice(running))
        while world.advance(2).bind_assumed().finish_evictions():
            pass
        cluster = world.cluster
        assert (cluster.usage.requested["cpu"] <= cluster.nodes.allocatable["cpu"]).all()
        assert (
            sum(cluster.shapes[cluster.pods[uid].shape].requests["cpu"] for uid in world.on_nodes()) <= 14_000
        )
        for key, booking in cluster.bookings.items():
            assert len(cluster.held.get(key, ())) <= (booking.left if booking.is_open else 0)
        world.planners[0]._parking.retry_all(world.now)
        assert not world.plan(0).placements  # No wake-up was lost.
        world.settle()


def test_pods_that_come_with_their_reservation_use_it():
    world = world_of(*nodes(3)).arrive(reservation("r", 3), *pods("own", 2, labels=R))
    assert (state(world).used, len(world.cluster.holds)) == (2, 1)


def test_kept_room_comes_before_another_reservation():
    world = world_of(node("a"), node("b"), reservation("a", app="web", nodeName="a"))
    world.arrive(replica("old", nodeName="b", keep_room=60)).delete("Pod", "old")
    assert (world.arrive(replica("new")).placed, state(world, "a").used) == ({"new": "b"}, 0)


def test_a_pod_that_needs_the_quota_of_slots_elsewhere_uses_them_up():
    machines = [node("a", cpu=2), node("b", cpu=2, labels={"pool": "b"})]
    wanted = [reservation("r", nodeName="a"), reservation("s", app="r", nodeName="b")]
    world = world_of(*machines, queue("default", limit={"cpu": 2}), *wanted).arrive(pod("own", 2, labels=R))
    assert (len(world.placed), world.cluster.queues.account("default").used["cpu"]) == (1, 2000)


def test_the_rest_of_a_groups_min_resources_uses_up_the_slots_that_it_takes():
    world = world_of(node("a", cpu=3), reservation("r", 3))
    world.arrive(*grouped("g", 1, [pod("first", labels=R)], minResources={"cpu": "3"}))
    assert (world.placed, state(world).used, len(world.cluster.holds)) == ({"first": "a"}, 3, 2)


@pytest.mark.parametrize("is_movement", [True, False])
def test_only_a_movements_slots_share_the_quota_of_their_pods(is_movement):
    running = [replica(name, nodeName="a") for name in "pq"]
    world = world_of(node("a"), node("b"), queue("default", limit={"cpu": 2}), *running)
    if is_movement:
        world.put(movement("m", *(("default", name, "b") for name in "pq")))
    world.arrive(*(reservation(name, nodeName="b", replaces={"name": name, "uid": name}) for name in "pq"))
    assert len(world.cluster.holds) == 1 + is_movement
    world.delete("Pod", "p")
    assert world.cluster.queues.account("default").used["cpu"] == 2000
    assert world.arrive(replica("new")).placed == {"new": "b"}


def test_only_one_slot_for_a_successor_has_a_priority():
    status, replaces = {"phase": "Invalid", "priority": 9}, {"name": "gone", "uid": "gone"}
    world = world_of(
        node("a"), reservation("r", 2) | {"status": status}, reservation("many", 2, replaces=replaces)
    )
    assert (state(world).priority, state(world, "many").phase) == (0, "Invalid")


def test_a_new_binder_keeps_no_room_for_a_pod_that_was_moved():
    used = reservation("r", replaces={"name": "old", "uid": "old"}) | {"status": {"phase": "Used"}}
    old = replica("old", nodeName="a", keep_room=60)
    old["metadata"]["deletionTimestamp"] = timestamp(NOW + 30)
    world = world_of(node("a"), old, used)
    assert rooms_of_terminating(world.cluster, world.now) == {}
    world.delete("Reservation", "r")
    assert len(rooms_of_terminating(world.cluster, world.now)) == 1


def test_a_slot_costs_its_pod_no_more_among_many_under_a_limit():
    def effort(count):
        world = world_of(
            *nodes(count // 4, cpu=4),
            queue("default", limit={"cpu": count}),
            reservation("r", count),
            workers=1,
        )
        assert len(world.arrive(*pods("own", count, labels=R)).placed) == count
        return world.planners[0].cluster.usage.changed.clock / count

    assert effort(80) < 1.2 * effort(20)


@pytest.mark.parametrize(("priority", "victims"), [(9, ["low"]), (1, [])])
def test_quota_that_is_kept_is_no_relief_unless_it_is_outranked(priority, victims):
    running = [replica("old", nodeName="a", keep_room=60, priority=priority), pod("low", nodeName="b")]
    world = world_of(node("a"), node("b"), queue("default", limit={"cpu": 2}), *running)
    terminate(world, "old")
    assert world.arrive(pod("high", priority=5)).finish_evictions() == victims
    if not victims:
        world.advance(1).delete("Pod", "old")
    assert list(world.advance(1).placed) == ["high"]


def test_large_reservations_that_do_not_fit_cost_a_namespace_little_of_the_binders_time():
    world = world_of(*nodes(3, cpu=100), *(reservation(f"r{index}", 301) for index in range(10)))
    assert world.bookkeeper._search.steps == 600  # One at its arrival, and one a second later.
    assert state(world.arrive(reservation("r")).advance(1)).phase == "Reserved"


def test_an_empty_selector_selects_the_whole_namespace():
    world = world_of(node("a", cpu=1), reservation("r", podSelector={}))
    assert world.arrive(pod("any")).placed == {"any": "a"}
