"""Each check passes a right placement of its workload, and names what is wrong with a bad one."""

from collections import defaultdict

import pytest

from benchmarks.quality import judge
from benchmarks.verification import QUEUE, ZONE, by_name, requests, unplaced, violations
from benchmarks.workloads import WORKLOADS
from tests.support.manifests import plural


class Scene:
    """Twelve nodes, of which `zone + 3 * n` are in one zone, and one group of six pods."""

    def __init__(self, workload, *hosts):
        self.cluster = WORKLOADS[workload].generate(12, 6, seed=1)
        self.listed = defaultdict(list)
        for each in self.cluster.as_served():
            self.listed[plural(each["kind"])].append(each)
        self.pods = self.listed["pods"][-6:]
        self.place(*hosts)

    def place(self, *hosts):
        for pod, host in zip(self.pods, hosts, strict=False):
            pod["spec"]["nodeName"] = f"node-{host:04d}"

    def faults(self):
        return "\n".join(unplaced(self.listed, by_name(self.cluster.pods)) or violations(self.listed))


APART = (0, 1, 2, 3, 4, 5)
CASES = {
    "no such node": ("plain", APART, (99,), "does not exist"),
    "skew": ("spread", APART, (1,), "spread [1, 3, 2]"),
    "two zones": ("affinity", (0, 3, 6, 9, 3, 3), (1,), "in 2 zones"),
    "a shared node": ("anti-affinity", APART, (3,), "2 pods on node-0003"),
}


@pytest.mark.parametrize(("workload", "right", "wrong", "fault"), CASES.values(), ids=list(CASES))
def test_a_misplaced_pod_is_found(workload, right, wrong, fault):
    scene = Scene(workload, *right)
    assert not scene.faults()
    scene.place(*wrong)
    assert fault in scene.faults()


def test_waiting_and_lost_pods_are_found():
    scene = Scene("plain", *APART[:5])
    assert "app-0000-005 is not bound" in scene.faults()
    scene.listed["pods"].pop()
    assert "app-0000-005 is gone" in scene.faults()


def test_a_preemptor_fits_only_in_a_victims_place():
    scene = Scene("preemption", 0, 1, 2, 4, 5, 6)
    assert scene.faults().count("overcommitted on cpu") == 6
    del scene.listed["pods"][:6]
    assert not scene.faults()


def test_part_of_a_gang_is_found():
    scene = Scene("gangs", *APART[:5])
    assert violations(scene.listed) == ["gang app-0000 has 5 of 6 pods"]
    scene.place(*APART)
    assert not scene.faults()


def test_volumes_must_be_in_reach_and_within_the_attach_limit():
    scene = Scene("volumes")
    reach = [each["spec"]["nodeAffinity"]["required"] for each in scene.listed["persistentvolumes"]]
    for each in reach:
        each["nodeSelectorTerms"][0]["matchExpressions"][0]["values"] = ["zone-a", "zone-b"]
    scene.place(0, 1, 3, 4, 6, 7)
    assert not scene.faults()
    scene.place(2)
    assert "out of the reach of node-0002" in scene.faults()
    scene.place(1)
    assert "node-0001 is over its attach limit" in scene.faults()


def test_a_device_must_be_reserved_on_the_pods_node_and_unshared():
    scene = Scene("devices", *[3] * 6)
    assert scene.faults().count("not reserved") == 6
    results = [{"pool": "node-0003", "device": f"gpu-{index}"} for index in range(6)]
    for pod, claim, result in zip(scene.pods, scene.listed["resourceclaims"], results, strict=True):
        allocation = {"devices": {"results": [result]}}
        claim["status"] = {"reservedFor": [{"uid": pod["metadata"]["uid"]}], "allocation": allocation}
    assert not scene.faults()
    scene.place(7)
    results[1]["device"] = "gpu-2"
    assert scene.faults().splitlines() == [
        "claim app-0000-000 has node-0003/gpu-0, which is not on its pod's node",
        "claims app-0000-001 and app-0000-002 both have node-0003/gpu-2",
    ]


def test_a_queue_over_its_limit_is_found():
    scene = Scene("queues", *APART)
    surplus = [pod for pod in scene.listed["pods"] if pod["metadata"]["labels"][QUEUE] == "limited"]
    for pod in surplus[:10]:
        pod["spec"]["nodeName"] = "node-0007"
    assert not scene.faults()
    surplus[10]["spec"]["nodeName"] = "node-0007"
    assert scene.faults() == "queue limited is over its limit"


def test_quality_counts_nodes_load_and_each_preference():
    scene = Scene("preferred", 0, 0, 5, 1, 2, 3)  # Caches run on 0, 5 and 10.
    (wish,) = next(iter(scene.pods[0]["spec"]["affinity"]["nodeAffinity"].values()))
    wish["preference"]["matchExpressions"] = [{"key": ZONE, "values": ["zone-b"]}]
    quality = judge(scene.listed["nodes"], scene.listed["pods"])
    assert (quality.nodes_used, quality.preferences_met) == (6, pytest.approx((1 + 4 + 3) / 18))
    half_used = judge(scene.listed["nodes"][:2], scene.pods[:1])
    share = requests(scene.pods[0])["cpu"] / 8000
    assert (half_used.cpu_mean, half_used.cpu_deviation) == (share / 2, share / 2)


def test_no_two_different_pods_ask_for_the_same():
    cluster = WORKLOADS["different"].generate(20, 400, seed=1, stream=100)
    assert len({frozenset(requests(pod).items()) for pod in cluster.pods + cluster.stream}) == 500


@pytest.mark.parametrize("name", WORKLOADS)
def test_the_seed_decides_the_objects(name):
    first, second = (list(WORKLOADS[name].generate(8, 24, seed=5).as_served()) for _ in range(2))
    assert first == second
    assert len({(each["kind"], each["metadata"]["name"]) for each in first}) == len(first)
