from tests.rules.table import FITS, rows, terminating, verdicts
from tests.support.manifests import ZONE, node, pod, spread

SKEWED = "node(s) didn't match pod topology spread constraints"
UNLABELLED = f"{SKEWED} (missing required label)"
TAINTED = "node(s) had untolerated taint(s)"
UNSELECTED = "node(s) didn't match Pod's node affinity/selector"
X = {"app": "x"}
A, B = node("a", "z1", {"disk": "ssd"}), node("b", "z2")
TAINTED_B = node("b", "z2", taints=[{"key": "k", "effect": "NoSchedule"}])
ON_A, ON_B = pod("on-a", nodeName="a", labels=X), pod("on-b", nodeName="b", labels=X)


def spreading(labels=X, nodes=None, **fields):
    return pod(
        "p", labels=labels, nodeSelector=nodes or {}, topologySpreadConstraints=spread(ZONE, fields, **X)
    )


CASES = {
    "the fuller domain waits": ([A, B, ON_A], spreading(), [SKEWED, FITS]),
    "a larger skew allows it": ([A, B, ON_A], spreading(maxSkew=2), [FITS, FITS]),
    "a soft constraint allows it": (
        [A, B, ON_A],
        spreading(whenUnsatisfiable="ScheduleAnyway"),
        [FITS, FITS],
    ),
    "a pod outside its selector adds nothing": ([A, B, ON_A], spreading({}), [FITS, FITS]),
    "terminating pods do not count": ([A, B, terminating(ON_A)], spreading(), [FITS, FITS]),
    "nor do other namespaces": (
        [A, B, pod("o", nodeName="a", labels=X, namespace="lab")],
        spreading(),
        [FITS, FITS],
    ),
    "an empty selector counts nobody": ([A, B, ON_A], spreading(labelSelector={}), [FITS, FITS]),
    "label keys narrow the count": (
        [A, B, ON_A],
        spreading(X | {"v": "2"}, matchLabelKeys=["v"]),
        [FITS, FITS],
    ),
    "a node without the key is no domain": ([A, node("b"), ON_A], spreading(), [FITS, UNLABELLED]),
    "too few domains make the minimum zero": ([A, B, ON_A, ON_B], spreading(minDomains=3), [SKEWED, SKEWED]),
    "enough domains do not": ([A, B, ON_A, ON_B], spreading(minDomains=2), [FITS, FITS]),
    "a tainted node is a domain": ([A, TAINTED_B, ON_A], spreading(), [SKEWED, TAINTED]),
    "unless taints are honoured": (
        [A, TAINTED_B, ON_A],
        spreading(nodeTaintsPolicy="Honor"),
        [FITS, TAINTED],
    ),
    "an unselected node is no domain": ([A, B, ON_A], spreading(nodes={"disk": "ssd"}), [FITS, UNSELECTED]),
    "unless affinity is ignored": (
        [A, B, ON_A],
        spreading(nodes={"disk": "ssd"}, nodeAffinityPolicy="Ignore"),
        [SKEWED, UNSELECTED],
    ),
}


@rows(("objects", "pending", "reasons"), CASES)
def test_verdict(objects, pending, reasons):
    assert list(verdicts(objects, pending).values()) == reasons
