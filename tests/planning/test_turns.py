"""A starving unit gets its turn, and the held room is backfilled."""

import pytest

from tests.support.gangs import GPU, gang, gpu_nodes, gpus, grouped, names
from tests.support.groups import controlled_by, member
from tests.support.manifests import HOST, ZONE, attract, node, nodes, pod, pods, repel
from tests.support.world import World, timestamp

DELAY = 300


@pytest.fixture(params=[1, 3])
def workers(request):
    return request.param


def running(name, on, count, deadline=None, **spec):
    started = {"status": {"phase": "Running", "startTime": timestamp(World().now)}}
    return pod(name, nodeName=on, **(gpus(count, deadline) | spec)) | started


def held(world):
    return sorted(hold.node for hold in world.cluster.holds.values())


def stream(world, seconds, run, stop_for):
    """Keep 1-GPU jobs waiting, and end each after `run` seconds. Return when the gang starts."""
    began, ends, count = world.now, {}, 0
    while world.now < began + seconds:
        for uid in world.on_nodes("small"):
            ends.setdefault(uid, world.now + run - 10 * (int(uid[6:]) % 4))
        world.bind_assumed().now += 10
        if over := [uid for uid in world.on_nodes("small") if ends[uid] <= world.now]:
            world.delete("Pod", *over)
        while sum(not each.node for each in world.cluster.pods.values()) < 40:
            world.arrive(pod(f"small-{(count := count + 1)}", **gpus(1, run)))
        if world.advance(0).on_nodes(stop_for):
            return world.now - began
    return None


@pytest.mark.parametrize(("policy", "starts"), [({}, True), ({"max_hold": 0}, False)])
def test_g6_a_stream_of_small_jobs_cannot_starve_a_gang(workers, policy, starts):
    world = World(*gpu_nodes(4), workers=workers, hold_after=100, **policy)
    world.arrive(*pods("small", 32, **gpus(1, 60))).arrive(*gang("big", 4, **gpus(8)))
    waited = stream(world, 400, 60, "big")
    assert (100 <= waited <= 100 + 60) if starts else waited is None


def test_held_room_is_lent_only_to_pods_that_end_in_time(workers):
    world = World(*gpu_nodes(2), running("long", "g000", 1, 1000), workers=workers)
    world.arrive(*gang("big", 2, **gpus(8))).advance(DELAY)
    assert held(world) == ["g000", "g001"]
    assert world.waits["big-0000"].reason == "Unschedulable"
    assert world.waits["big-0000"].message.endswith("Room is being held for it.")

    in_time = [pod("short", **gpus(1, 700)), *gang("pair", 2, **gpus(4, 600))]
    world.arrive(
        pod("late", **gpus(1, 701)), pod("open", **gpus(1)), *gang("slow", 2, **gpus(1, 900)), *in_time
    )
    assert sorted(world.placed) == sorted(names(in_time))
    assert world.waits["late"].message.endswith("Room is being held for other work.")
    assert held(world) == ["g000", "g001"]

    world.bind_assumed().finish(*names(in_time), "long")
    assert sorted(world.settle().placed) == ["big-0000", "big-0001"]
    assert not world.cluster.turns
    assert not world.cluster.holds


def test_backfill_stops_when_the_pods_in_the_way_end_early():
    world = World(*gpu_nodes(1), running("a", "g000", 1, 9000), running("b", "g000", 1, 500))
    world.arrive(pod("big", **gpus(8))).advance(DELAY).finish("a")
    assert not world.advance(1).arrive(pod("hopeful", **gpus(1, 1000))).placed


def test_nothing_is_held_before_the_delay():
    world = World(*gpu_nodes(1), running("a", "g000", 1)).arrive(pod("big", **gpus(8)))
    assert not held(world.advance(DELAY - 1))
    assert held(world.advance(1)) == ["g000"]


def test_the_nodes_that_free_soonest_are_held():
    busy = [running(f"on{index}", f"g00{index}", 2, ends) for index, ends in enumerate([900, 500, None, 700])]
    world = World(*gpu_nodes(4), *busy).arrive(*gang("big", 2, **gpus(8))).advance(DELAY)
    assert held(world) == ["g001", "g003"]


def test_only_pods_that_will_end_are_counted_on():
    service = running("service", "g000", 1, restartPolicy="Always")
    world = World(*gpu_nodes(2), service, running("job", "g001", 1))
    assert not held(world.arrive(*gang("both", 2, **gpus(8))).advance(DELAY))
    assert held(world.arrive(pod("one", **gpus(8))).advance(DELAY)) == ["g001"]


def test_a_turn_is_given_up_when_its_unit_can_no_longer_fit():
    world = World(*gpu_nodes(2), running("a", "g000", 1)).arrive(*gang("big", 2, **gpus(8))).advance(DELAY)
    world.delete("Node", "g001")
    assert list(world.arrive(pod("small", **gpus(1))).placed) == ["small"]


def test_one_turn_at_a_time_among_the_same_nodes(workers):
    busy = [running("a", "g000", 1), running("b", "g001", 1), pod("c", nodeName="cpu", restartPolicy="Never")]
    world = World(*gpu_nodes(2), node("cpu", cpu=4, labels={"kind": "cpu"}), *busy, workers=workers)
    world.put(
        pod("first", **gpus(8)), pod("second", **gpus(8)), pod("apart", 4, nodeSelector={"kind": "cpu"})
    )
    assert sorted(world.settle().cluster.holds) == ["apart", "first"]
    world.finish("a" if world.cluster.holds["first"].node == "g000" else "b")
    assert sorted(world.settle().cluster.holds) == ["apart", "second"]


def test_a_turn_lapses_rests_and_is_taken_again():
    world = World(*gpu_nodes(1), running("stuck", "g000", 1), max_hold=1000)
    world.arrive(pod("big", **gpus(8))).advance(DELAY).arrive(pod("small", **gpus(1)))
    assert not world.advance(999).placed
    assert list(world.advance(1).placed) == ["small"]
    assert not held(world.advance(999))
    assert held(world.advance(1)) == ["g000"]


def test_past_its_timeout_a_group_says_so_gives_up_its_holds_and_tries_again():
    world = World(*gpu_nodes(2), running("a", "g000", 1), hold_after=10)
    world.arrive(*grouped("g", 2, pods("m", 2, **gpus(8)), scheduleTimeoutSeconds=30))
    assert len(held(world.advance(10))) == 2
    assert "timeout" not in world.waits["m-0000"].message
    assert not held(world.advance(20))
    assert world.waits["m-0001"].reason == "Unschedulable"
    assert "past its schedule timeout of 30 s" in world.waits["m-0001"].message
    assert len(held(world.advance(20))) == 2
    assert len(world.finish("a").settle().placed) == 2


@pytest.mark.parametrize("pause", [0, DELAY])
def test_g7_the_high_priority_job_follows_the_first(workers, pause):
    first = gang("j1", 4)
    world = World(*nodes(4, cpu=1), *first, workers=workers).settle().bind_assumed()
    world.arrive(*gang("j2", 4)).advance(pause).arrive(*gang("j3", 1))
    world.arrive(*gang("j4", 4, priority=10, preemptionPolicy="Never"))
    for name in names(first):
        assert not world.placed
        world.finish(name).settle()
    assert sorted(world.placed) == names(gang("j4", 4))
    assert not world.cluster.evictions


def test_a_turn_yields_to_higher_priority():
    world = World(*gpu_nodes(1), running("a", "g000", 1)).arrive(pod("big", **gpus(8))).advance(DELAY)
    world.arrive(pod("urgent", requests={GPU: 1}, priority=1, preemptionPolicy="Never"))
    assert list(world.placed) == ["urgent"]
    assert not held(world)  # It never ends, so there is nothing to wait for.


def test_a_partly_bound_gang_need_not_wait_for_its_turn():
    *first, one, other = gang("g", 5, size=3)
    world = World(*nodes(3, cpu=1), *first).settle().bind_assumed()
    taken = world.on_nodes()["g-0000"]
    world.delete("Pod", "g-0000", "g-0001")
    world.arrive(pod("job", nodeName=taken, restartPolicy="Never"), one, other, pod("new"))
    assert not world.placed
    assert sorted(world.finish("job").settle().placed) == ["g-0003", "g-0004"]


def test_the_first_turn_lasts_an_hour_and_later_ones_as_long_as_the_wait():
    world = World(*gpu_nodes(1), running("stuck", "g000", 1)).arrive(pod("big", **gpus(8))).advance(DELAY)
    assert world.cluster.turns["big"].until == world.now + 3600
    world.advance(3600).advance(3600)
    assert world.cluster.turns["big"].until == world.now + DELAY + 7200


def test_a_turn_does_not_tie_a_gang_to_its_domain():
    racks = [node(name, cpu=2, labels={"rack": name}) for name in "ab"]
    busy = [pod("job", 1, nodeName="a", restartPolicy="Never"), pod("service", 1, nodeName="b")]
    world = World(*racks, *busy, *gang("g", 2, wishes={"topology_required": "rack"})).settle()
    assert held(world) == ["a", "a"]
    world.delete("Pod", "service")
    assert list(world.settle().placed.values()) == ["b", "b"]


def test_a_lesser_turn_does_not_repel_from_another_node(workers):
    machines = [
        node("a", "z", cpu=4),
        node("b", "z", cpu=2),
        pod("job", 4, nodeName="a", restartPolicy="Never"),
    ]
    world = World(*machines, pod("starving", 4, affinity=repel(ZONE, app="x")), workers=workers).settle()
    assert len(world.arrive(*gang("high", 2, priority=9, labels={"app": "x"})).placed) == 2


def test_younger_pods_do_not_pass_the_turn_among_themselves():
    busy = [running(f"on{index}", "g000", 1) for index in range(8)]
    world = World(*gpu_nodes(1), *busy, *pods("before", 2, **gpus(1)), *gang("big", 1, **gpus(8)))
    world.put(*pods("after", 4, **gpus(1)))
    assert list(world.settle().cluster.holds) == ["before-0000"]
    world.finish("on0", "on1")
    assert list(world.settle().cluster.holds) == ["big-0000"]


def test_nobody_waits_for_a_driver_whose_executors_it_would_keep_out():
    driver = pod("driver", nodeName="n", restartPolicy="Never")
    world = World(node("n", cpu=4), *grouped("spark", 1, [driver]), pod("big", 4)).settle()
    assert held(world) == ["n"]
    executor = member("x-k8s", "spark", pod("executor", metadata=controlled_by("driver", "Pod")))
    assert list(world.arrive(executor).advance(60).placed) == ["executor"]


def test_nobody_waits_for_a_gang_whose_missing_member_it_would_keep_out():
    first, second = (member("x-k8s", "g", pod(name, restartPolicy="Never")) for name in ("g-0", "g-1"))
    first["spec"]["nodeName"] = "n"
    big = pod("big", 4, priority=9, preemptionPolicy="Never")
    world = World(node("n", cpu=4), *grouped("g", 2, []), first, second, big).settle()
    assert (list(world.placed), held(world)) == (["g-1"], [])


def test_a_pod_that_no_ending_would_help_costs_no_search():
    busy = pods("job", 400, "10m", nodeName="n", restartPolicy="Never")
    world = World(node("n", pods=500), *busy, pod("lonely", affinity=attract(HOST, app="absent")))
    world.catch_up(0)
    before = world.planners[0].cluster.usage.changed.clock
    assert not held(world.settle())
    assert world.planners[0].cluster.usage.changed.clock == before
