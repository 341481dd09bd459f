from tests.rules.table import FITS, on_one_node, rows
from tests.support.manifests import expression, node, node_affinity, pod

UNMATCHED = "node(s) didn't match Pod's node affinity/selector"
PINNED = "node(s) didn't satisfy plugin(s) [NodeAffinity]"
NODE = node("a", labels={"disk": "ssd", "cores": "08", "odd": "1_0"})


def label(*requirement):
    return {"matchExpressions": [expression(*requirement)]}


def name(operator, *names):
    return {"matchFields": [expression("metadata.name", operator, each) for each in names]}


CASES = {
    "In needs one of the values": ([label("disk", "In", "hdd", "ssd")], FITS),
    "In refuses an absent key": ([label("rack", "In", "r")], UNMATCHED),
    "NotIn refuses a listed value": ([label("disk", "NotIn", "ssd")], UNMATCHED),
    "NotIn takes an absent key": ([label("rack", "NotIn", "r")], FITS),
    "Exists needs the key": ([label("rack", "Exists")], UNMATCHED),
    "DoesNotExist refuses it": ([label("disk", "DoesNotExist")], UNMATCHED),
    "Gt is strict": ([label("cores", "Gt", "8")], UNMATCHED),
    "Lt compares numbers": ([label("cores", "Lt", "10")], FITS),
    "1_0 is no number": ([label("odd", "Gt", "1")], UNMATCHED),
    "one good term is enough": ([label("cores", "Gt", "x"), label("disk", "Exists")], FITS),
    "an empty term matches nothing": ([{}], UNMATCHED),
    "no terms match nothing": ([], UNMATCHED),
    "a pin takes its node": ([name("In", "a")], FITS),
    "a pin has a reason of its own": ([name("In", "b")], PINNED),
    "but only if every term pins": ([name("In", "b"), label("rack", "Exists")], UNMATCHED),
    "a pinned node must match the labels too": ([name("In", "a") | label("rack", "Exists")], UNMATCHED),
    "a name can be ruled out": ([name("NotIn", "a")], UNMATCHED),
    "two pins in one term conflict": ([name("In", "a", "b")], "pod affinity terms conflict"),
}


@rows(("terms", "reason"), CASES)
def test_verdict(terms, reason):
    assert on_one_node([NODE], pod("p", affinity=node_affinity(*terms))) == reason


@rows(("disk", "reason"), {"both match": ("ssd", FITS), "only the affinity does": ("hdd", UNMATCHED)})
def test_the_selector_must_hold_too(disk, reason):
    pending = pod("p", nodeSelector={"disk": disk}, affinity=node_affinity(label("cores", "Exists")))
    assert on_one_node([NODE], pending) == reason
