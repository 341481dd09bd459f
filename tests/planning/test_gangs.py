"""A gang gets all the members that it needs, or none."""

import itertools

import pytest

from bayplan.model.decisions import Backoff, Placement, Verdict
from bayplan.planning.gangs import GangAttempt
from bayplan.planning.planner import Cycle
from bayplan.planning.refusals import MAX_REPEATS
from tests.support.gangs import annotated, gang, grouped, names
from tests.support.groups import controlled_by, group, member
from tests.support.manifests import HOST, ZONE, attract, node, nodes, pod, pods, repel, spread
from tests.support.world import World

DIALECTS = ["x-k8s", "volcano", "godel", "tencent", "framework", "mcad"]


@pytest.fixture(params=[1, 3])
def workers(request):
    return request.param


def test_g1_of_two_interleaved_gangs_one_gets_everything(workers):
    world = World(*nodes(100, cpu=1), workers=workers)
    for pair in zip(gang("a", 100), gang("b", 100), strict=True):
        world.put(*pair)
        assert len(world.settle().placed) in (0, 100)
    assert len(world.on_nodes("a")) == 100
    assert world.waits["b-0099"].reason == "Unschedulable"


def test_g2_a_gang_waits_for_its_second_slot(workers):
    world = World(*nodes(2, cpu=1), workers=workers)
    for round in range(10):
        world.put(pod("occupant", nodeName=f"n000{round % 2}"), *(members := gang(f"g{round}", 2)))
        assert not world.settle().placed
        world.delete("Pod", "occupant")
        assert sorted(world.settle().placed) == names(members)
        world.bind_assumed().delete("Pod", *names(members))


def test_g4_a_gang_that_can_never_fit_blocks_nobody(workers):
    world = World(*nodes(9, cpu=1), pod("ends", restartPolicy="Never"), workers=workers).settle()
    world.bind_assumed().put(*gang("big", 10))
    world.settle().put(pod("lone"))
    assert list(world.settle().placed) == ["lone"]
    assert not world.cluster.holds


def test_g5_every_member_is_unschedulable_until_a_node_is_added(workers):
    world = World(node("a", cpu=1), *gang("g", 2), workers=workers).settle()
    message = (
        "gang default/Job/g needs room for 2 pods. "
        "For the first that does not fit: 0/1 nodes are available: 1 Insufficient cpu."
    )
    assert {uid: (wait.reason, wait.message) for uid, wait in world.waits.items()} == {
        "g-0000": ("Unschedulable", message),
        "g-0001": ("Unschedulable", message),
    }
    assert not world.cluster.holds
    world.put(node("b", cpu=1))
    assert len(world.settle().placed) == 2


def test_g10_members_above_the_minimum_follow_singly_under_one_message(workers):
    world = World(node("a", cpu=7), *grouped("g", 1, pods("m", 96)), workers=workers).settle()
    assert sorted(world.placed) == names(pods("m", 7))
    (told,) = {world.waits[name] for name in names(pods("m", 96))[7:]}
    assert "1 Insufficient cpu" in told.message
    for index in range(5):
        world.bind_assumed().finish(f"m-{index:04d}").settle()
        assert world.waits["m-0095"] == told


@pytest.mark.parametrize("dialect", DIALECTS)
def test_nothing_is_taken_while_members_are_missing(dialect):
    *some, last = grouped("g", 3, pods("m", 3), dialect)
    world = World(node("a", cpu=3), *some, pod("lone")).settle()
    assert list(world.placed) == ["lone"]
    assert not world.cluster.holds
    assert world.waits["m-0000"].reason == "WaitingForMembers"
    world.delete("Pod", "lone")
    world.put(last)
    assert len(world.settle().on_nodes("m")) == 3


def test_members_that_are_still_arriving_are_not_told_so():
    world = World(node("a")).arrive(*gang("g", 2, size=3))
    assert not world.waits
    assert world.advance(3).waits["g-0001"].reason == "WaitingForMembers"


def test_a_pod_waits_for_the_group_that_it_names():
    its_group, *members = grouped("g", 2, pods("m", 2))
    world = World(node("a"), *members).settle()
    assert world.waits["m-0000"].message == "the x-k8s group default/g does not exist."
    world.put(its_group)
    assert len(world.settle().placed) == 2


def test_a_scheduling_spec_takes_pods_that_were_there_first_and_lets_them_go():
    spec, *members = grouped("g", 3, pods("m", 3), "mcad")
    world = World(*members).settle()
    world.put(spec, node("a", cpu=2))
    assert not world.settle().placed
    world.delete("SchedulingSpec", "g")
    assert len(world.settle().placed) == 2


def test_a_lowered_minimum_starts_the_gang():
    world = World(node("a", cpu=2), *grouped("g", 3, pods("m", 3), "volcano")).settle()
    world.put(group("volcano", "g", 2))
    assert len(world.settle().placed) == 2


@pytest.mark.parametrize(
    ("annotations", "cause"),
    [({"gang_name": "g", "gang_size": "two"}, "gang-size"), ({"gang_name": "g"}, "gang-size")],
)
def test_a_bad_annotation_is_named_and_stops_nobody_else(annotations, cause):
    world = World(node("a"), annotated(pod("bad"), **annotations), pod("good")).settle()
    assert list(world.placed) == ["good"]
    assert world.waits["bad"].reason == "InvalidGroup"
    assert cause in world.waits["bad"].message


@pytest.mark.parametrize("hindrance", [{"schedulingGates": [{"name": "x"}]}, {"schedulerName": "other"}])
def test_a_member_that_is_not_ours_to_place_does_not_count(hindrance):
    world = World(node("a"), *grouped("g", 2, [pod("a"), pod("b", **hindrance)])).settle()
    assert not world.placed
    assert world.waits["a"].reason == "WaitingForMembers"


def test_totals_are_not_enough():
    world = World(*nodes(4, cpu=3), *gang("g", 5, cpu=2)).settle()
    assert not world.placed


def test_each_role_gets_its_minimum():
    members = [member("volcano", "g", each, "worker") for each in pods("w", 4)]
    world = World(node("a", cpu=3), group("volcano", "g", 3, minTaskMember={"ps": 1, "worker": 1}), *members)
    assert not world.settle().placed
    world.put(member("volcano", "g", pod("ps"), "ps"))
    assert sorted(world.settle().placed) == ["ps", "w-0000", "w-0001"]


def test_the_minimum_is_made_of_members_that_fit():
    world = World(node("a", cpu=2), *grouped("g", 2, [pod("huge", 9), pod("a"), pod("b")])).settle()
    assert sorted(world.placed) == ["a", "b"]


def test_unlike_members_are_packed_by_backtracking():
    sizes = [5, 4, 3, 3, 3, 2]  # Only 5+3+2 and 4+3+3 work.
    members = [pod(f"m{index}", cpu) for index, cpu in enumerate(sizes)]
    assert len(World(*nodes(2, cpu=10), *grouped("g", 6, members)).settle().placed) == 6


@pytest.mark.parametrize("order", [1, -1])
def test_members_may_want_each_other(order):
    workers = pods("w", 2, 2, affinity=attract(HOST, role="head"))
    members = [*workers, pod("head", labels={"role": "head"})][::order]
    world = World(node("roomy", cpu=4, memory="900Gi"), node("enough", cpu=5), *grouped("g", 3, members))
    world.put(pod("there", "100m", nodeName="roomy"), node("enough", cpu=5, memory="1Gi"))
    assert list(world.settle().placed.values()) == ["enough"] * 3


def test_members_keep_their_own_constraints(workers):
    apart = gang("apart", 4, labels={"app": "a"}, affinity=repel(ZONE, app="a"))
    even = gang("even", 6, labels={"app": "e"}, topologySpreadConstraints=spread(ZONE, app="e"))
    world = World(*nodes(300), *apart, *even, pod("low", priority=-1), workers=workers).settle()
    assert not world.on_nodes("apart")
    assert "anti-affinity" in world.waits["apart-0000"].message
    assert sorted(int(name[1:]) % 3 for name in world.on_nodes("even").values()) == [0, 0, 1, 1, 2, 2]
    assert "low" in world.placed


def test_with_room_to_spare_gangs_are_shared_among_workers():
    gangs = itertools.chain.from_iterable(gang(f"g{index}", 5) for index in range(30))
    world = World(*nodes(600), *gangs, workers=3)
    firsts = [{each.uid for each in world.plan(worker).placements} for worker in range(3)]
    assert all(firsts)
    assert sum(map(len, firsts)) == len(set.union(*firsts)) == 30


def test_a_replacement_goes_ahead_of_older_work_of_its_priority(workers):
    *first, replacement = gang("g", 3, size=2)
    world = World(node("a", cpu=2), *first, workers=workers).settle().bind_assumed()
    world.put(pod("older"), replacement)
    world.settle().delete("Pod", "g-0000")
    assert list(world.settle().placed) == ["g-0002"]


def test_a_group_queues_by_its_own_age():
    its_group, *members = grouped("g", 2, pods("m", 2))
    assert len(World(node("a", cpu=2), its_group, pod("between"), *members).settle().on_nodes("m")) == 2


def test_members_that_succeeded_still_count():
    members = gang("g", 3, size=2)
    world = World(node("a"), *members[:2]).settle().bind_assumed().finish("g-0000", "g-0001")
    assert list(world.advance(5).arrive(members[2]).placed) == ["g-0002"]


def test_an_earlier_run_under_the_same_name_does_not_count():
    def run(job):
        return [member("x-k8s", "g", each) for each in pods(job, 2, metadata=controlled_by(job))]

    world = World(node("a", cpu=2), group("x-k8s", "g", 2), *run("old")).settle().bind_assumed()
    world.finish("old-0000", "old-0001").advance(60)
    assert not world.arrive(pod("other"), *run("new")[:1]).on_nodes("new")


def test_a_gang_waits_for_a_member_that_backs_off():
    world = World(node("a"), *gang("g", 2))
    world.decide("backoffs", "g-0001", Backoff("refused"))
    assert not world.settle().placed
    world.decide("backoffs", "g-0001", None)
    assert len(world.settle().placed) == 2


@pytest.mark.parametrize(
    ("placement", "objection"),
    [
        (Placement("g-0000", "a"), "its gang needs more members"),
        (Placement("g-0000", "a", others=(("g-0001", "a"),)), "Insufficient cpu"),
        (Placement("g-0000", "a", others=(("g-0001", "gone"),)), "node gone is gone"),
        (Placement("g-0000", "a", others=(("lone", "b"),)), "the gang has changed"),
    ],
)
def test_the_binder_takes_a_gang_whole_or_not_at_all(placement, objection):
    world = World(node("a", cpu=1), node("b", cpu=1), *gang("g", 2), pod("lone"))
    assert world.judge(Cycle([placement])).refusal.endswith(objection)
    assert not world.placed


def test_a_failure_in_this_run_gives_no_credit_for_the_last():
    def run(job, prefix):
        return [member("x-k8s", "g", each) for each in pods(prefix, 2, metadata=controlled_by(job))]

    world = World(node("a", cpu=2), group("x-k8s", "g", 2), *run("old", "old")).settle().bind_assumed()
    world.finish("old-0000", "old-0001").advance(60).arrive(*run("new", "new")).bind_assumed()
    world.finish("new-0000", "new-0001", phase="Failed").advance(10).arrive(pod("other"))
    assert not world.arrive(*run("new", "retry")).on_nodes("retry")


def test_members_that_succeed_in_the_second_of_their_creation_count():
    world = World(node("a", cpu=2)).arrive(*grouped("g", 2, pods("m", 3))).bind_assumed()
    assert list(world.finish("m-0000", "m-0001").settle().placed) == ["m-0002"]


def test_gangs_that_lose_the_freed_room_are_not_tried(monkeypatch):
    waiting = [each for index in range(20) for each in gang(f"g{index:02d}", 2)]
    world = World(node("a", cpu=2), *waiting, max_hold=0).settle().bind_assumed()
    tried, start = [], GangAttempt.start
    monkeypatch.setattr(GangAttempt, "start", lambda self: tried.append(self) or start(self))
    for index in range(3):
        world.finish(f"g0{index}-0000", f"g0{index}-0001")
        assert sorted(world.settle().placed) == names(gang(f"g0{index + 1}", 2))
        world.bind_assumed()
    assert len(tried) == 3


def test_a_gang_that_the_binder_keeps_refusing_does_not_block_the_queue():
    world = World(node("a", cpu=2), *gang("g", 2), pod("behind"), max_hold=0)
    for number in range(MAX_REPEATS):
        assert [each.uid for each in world.plan(0).placements] == ["g-0000"]
        world.decide("verdicts", "w0", Verdict(number, 0, "no"))
    assert [each.uid for each in world.plan(0).placements] == ["behind"]
