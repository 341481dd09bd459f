from tests.rules.table import FITS, rows, terminating, verdicts
from tests.support.manifests import (
    HOST,
    REQUIRED,
    ZONE,
    attract,
    expression,
    node,
    pod,
    repel,
    resource,
    term,
)

LONELY = "node(s) didn't match pod affinity rules"
REPELS = "node(s) didn't match pod anti-affinity rules"
REPELLED = "node(s) didn't satisfy existing pods anti-affinity rules"
CLUSTER = [
    node("a", "z1"),
    node("b", "z1"),
    node("c", "z2"),
    node("zoneless"),
    resource("v1", "Namespace", "default"),
    resource("v1", "Namespace", "lab", labels={"team": "t"}),
]
X, Y = {"app": "x"}, {"tier": "y"}
OTHER = pod("other", nodeName="a", labels=X)
FOREIGNER = pod("other", nodeName="a", labels=X, namespace="lab")
BOTH = {"podAffinity": {REQUIRED: [term(ZONE, **X), term(ZONE, **Y)]}}
ANYWHERE = [FITS] * 4
OFF_A = [REPELS, FITS, FITS, FITS]


def shy(**reach):
    return pod("p", affinity=repel(HOST, reach, **X))


CASES = {
    "affinity opens the domain": (
        [OTHER],
        pod("p", affinity=attract(ZONE, **X)),
        [FITS, FITS, LONELY, LONELY],
    ),
    "affinity needs somebody": ([], pod("p", affinity=attract(ZONE, **X)), [LONELY] * 4),
    "the first of its kind needs only the key": (
        [],
        pod("p", labels=X, affinity=attract(ZONE, **X)),
        [FITS, FITS, FITS, LONELY],
    ),
    "one pod must match all terms": (
        [OTHER, pod("second", nodeName="a", labels=Y)],
        pod("p", affinity=BOTH),
        [LONELY] * 4,
    ),
    "anti-affinity closes the domain": (
        [OTHER],
        pod("p", affinity=repel(ZONE, **X)),
        [REPELS, REPELS, FITS, FITS],
    ),
    "a terminating pod still counts": ([terminating(OTHER)], shy(), OFF_A),
    "a placed pod repels a plain one": (
        [pod("other", nodeName="a", affinity=repel(ZONE, **X))],
        pod("p", labels=X),
        [REPELLED, REPELLED, FITS, FITS],
    ),
    "but only in its own namespace": (
        [pod("other", nodeName="a", namespace="lab", affinity=repel(ZONE, **X))],
        pod("p", labels=X),
        ANYWHERE,
    ),
    "a placed pod's affinity never filters": (
        [pod("other", nodeName="a", affinity=attract(HOST, **X))],
        pod("p", labels=X),
        ANYWHERE,
    ),
    "other namespaces do not count": ([FOREIGNER], shy(), ANYWHERE),
    "unless listed": ([FOREIGNER], shy(namespaces=["lab"]), OFF_A),
    "or selected": ([FOREIGNER], shy(namespaceSelector={"matchLabels": {"team": "t"}}), OFF_A),
    "an empty namespace selector reaches all": ([FOREIGNER], shy(namespaceSelector={}), OFF_A),
    "a negative one spares those it excludes": (
        [FOREIGNER],
        shy(namespaceSelector={"matchExpressions": [expression("team", "NotIn", "t")]}),
        ANYWHERE,
    ),
    "a null label selector picks nobody": ([OTHER], shy(labelSelector=None), ANYWHERE),
}


@rows(("others", "pending", "reasons"), CASES)
def test_verdict(others, pending, reasons):
    assert list(verdicts([*CLUSTER, *others], pending).values()) == reasons
