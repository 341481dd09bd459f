import pytest

from bayplan.dashboard.flow import Flow, Pace
from bayplan.dashboard.node_map import CLOSED, HELD, LACKING, MAX_GROUPS, details_of, heat_of, layout_of
from bayplan.dashboard.waiting import MAX_REASONS, MAX_ROWS, MAX_TEXT, waiting_work
from bayplan.model.changes import CURRENT, Changes
from bayplan.model.decisions import Hold
from bayplan.model.facts import Pod, Sync
from tests.support.gangs import GPU, gang
from tests.support.groups import controlled_by
from tests.support.manifests import node, pod, pods
from tests.support.queues import in_queue, queue
from tests.support.world import World


def note(flow, now, **records):
    made = {
        uid: None if fields is None else Pod("default", uid, "shape", **{"scheduler": "bayplan", **fields})
        for uid, fields in records.items()
    }
    flow.note(Changes(pods=made), {"bayplan"}, now)


@pytest.fixture
def flow():
    listed = Flow()
    listed.note(Changes(sync={CURRENT: Sync(0)}), (), 100)
    return listed


def test_latency_runs_from_the_first_sight_of_our_ungated_pods(flow):
    bound = {"node": "n"}
    note(flow, 100, slow={}, gated={"gated": True}, foreign={"scheduler": "other"}, deleted={})
    note(flow, 103, slow={"version": "2"}, gated={}, deleted=None, static=bound)
    note(flow, 104, slow=bound, gated=bound, foreign=bound | {"scheduler": "other"})
    note(flow, 104.5, slow=bound | {"running": True})
    assert flow.view(104.9).recent is None
    assert flow.view(105).recent == Pace(0.4, 2.5, 3.97)


def test_a_missed_step_is_not_a_quiet_one_and_a_relisted_pod_keeps_its_age(flow):
    flow.start_over()
    note(flow, 110, old={"created": 50})
    note(flow, 111, old={"node": "n"})
    view = flow.view(115)
    assert view.steps[-3:] == [Pace(0, None, None), None, Pace(0.2, 61, 61)]
    assert view.recent.rate == 0.1


def test_the_heat_tells_nearly_idle_and_nearly_full_from_idle_and_full():
    taken = {"a": "1m", "b": "7999m", "c": 8, "d": 9}
    world = World(
        *map(node, "dcba"),
        node("e", unschedulable=True),
        node("f", extended={GPU: 2}),
        *(pod(name, cpu, nodeName=name) for name, cpu in taken.items()),
        pod("claimant", 4),
    )
    world.decide("holds", "claimant", Hold("f", unit="claimant", purpose="turn"))
    heat = heat_of(world.cluster, "cpu")
    assert layout_of(world.cluster).names == list("abcdef")
    assert (list(heat.percents), list(heat.marks)) == ([1, 99, 100, 100, 0, 50], [0, 0, 0, 0, CLOSED, HELD])
    assert list(heat_of(world.cluster, GPU).percents) == [*[LACKING] * 5, 0]
    assert [each.held_for for each in details_of(world.cluster, "f").residents] == ["turn"]


def test_the_layout_is_sent_again_only_when_it_differs():
    world = World(node("a"))
    first = layout_of(world.cluster).version
    world.put(node("a", unschedulable=True), pod("p", nodeName="a"))
    assert heat_of(world.cluster, "cpu").version == first
    world.put(node("b"))
    assert heat_of(world.cluster, "cpu").version == layout_of(world.cluster).version != first


def test_the_smallest_of_many_pools_share_a_group():
    classes = [*range(300), 299]
    world = World(*(node(f"n{i}", labels={"bayplan.dev/node-class": f"c{c}"}) for i, c in enumerate(classes)))
    pools = layout_of(world.cluster).groupings["pool"]
    assert "c299/default" in pools.names
    assert (len(pools.names), pools.codes.count(MAX_GROUPS)) == (MAX_GROUPS, 300 - MAX_GROUPS)


def test_waiting_work_is_grouped_and_searched():
    world = World(
        queue("team"),
        pod("lone"),
        *pods("web", 2, metadata=controlled_by("front", "ReplicaSet")),
        *in_queue("team", gang("train", 3)),
        pod("foreign", schedulerName="other"),
    )

    def rows(search=""):
        reasons = waiting_work(world.cluster, search).reasons
        return [(row.kind, row.title, row.pod, row.pods) for each in reasons for row in each.rows]

    train = ("gang", "default/Job/train", "default/train-0000", 3)
    web = ("controller", "default/ReplicaSet/front", "default/web-0000", 2)
    assert rows() == rows("nottried") == [train, web, ("pod", "default/lone", "default/lone", 1)]
    assert (rows(" Team"), rows("front"), rows("foreign")) == ([train], [web], [])
    assert rows("web-0001") == [("pod", "default/web-0001", "default/web-0001", 1)]


def test_waiting_work_is_bounded_whatever_pods_show():
    def showing(index):
        shown = {"type": "PodScheduled", "status": "False", "reason": f"R{index}", "message": "m" * 9999}
        return pod(f"odd-{index}") | {"status": {"conditions": [shown]}}

    view = waiting_work(World(*pods("p", 30), *map(showing, range(40))).cluster)
    first, second, *_ = view.reasons
    assert (len(view.reasons), view.more) == (MAX_REASONS, 41 - MAX_REASONS)
    assert (first.pods, len(first.rows), first.more) == (30, MAX_ROWS, 30 - MAX_ROWS)
    assert len(second.rows[0].message) == MAX_TEXT
