from tests.rules.table import FITS, on_one_node, rows, terminating
from tests.support.manifests import node, pod
from tests.support.world import World

GPU = "example.com/gpu"
NODE = node("a", cpu=2, memory="1Gi", pods=2, extended={GPU: 1, "hugepages-2Mi": "2Gi"})
BUSY = pod("busy", 2, nodeName="a")
IDLE = [pod(name, None, nodeName="a") for name in ("one", "two")]

CASES = {
    "an exact fit passes": ([], pod("p", 2, "1Gi"), FITS),
    "one millicore over fails": ([], pod("p", "2001m"), "Insufficient cpu"),
    "one byte over fails": ([], pod("p", memory=2**30 + 1), "Insufficient memory"),
    "placed pods use up room": ([BUSY], pod("p"), "Insufficient cpu"),
    "so do terminating ones": ([terminating(BUSY)], pod("p"), "Insufficient cpu"),
    "finished ones do not": ([BUSY | {"status": {"phase": "Failed"}}], pod("p"), FITS),
    "a zero request ignores overcommit": ([pod("busy", 3, nodeName="a")], pod("p", 0), FITS),
    "every pod takes a slot": (IDLE, pod("p", None), "Too many pods"),
    "extended resources are counted": ([], pod("p", requests={GPU: 2}), f"Insufficient {GPU}"),
    "a name that the node lacks is zero": (
        [],
        pod("p", requests={"a.example/b": 1}),
        "Insufficient a.example/b",
    ),
    "huge pages are not memory": ([], pod("p", memory="1Gi", requests={"hugepages-2Mi": "2Gi"}), FITS),
}


@rows(("others", "pending", "reason"), CASES)
def test_verdict(others, pending, reason):
    assert on_one_node([NODE, *others], pending) == reason


def test_a_node_reports_every_shortfall():
    assert World(NODE, *IDLE).why_not(pod("p", 3, "2Gi")) == (
        "0/1 nodes are available: 1 Insufficient cpu, 1 Insufficient memory, 1 Too many pods."
    )
