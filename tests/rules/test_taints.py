from tests.rules.table import FITS, on_one_node, rows
from tests.support.manifests import node, pod

TAINTED = "node(s) had untolerated taint(s)"
TEAM = {"key": "team", "value": "a", "effect": "NoSchedule"}
REPAIR = {"key": "repair", "effect": "NoExecute"}

CASES = {
    "NoSchedule refuses": ([TEAM], [], TAINTED),
    "NoExecute refuses": ([REPAIR], [], TAINTED),
    "PreferNoSchedule does not": ([TEAM | {"effect": "PreferNoSchedule"}], [], FITS),
    "no operator compares values": ([TEAM], [{"key": "team", "value": "a"}], FITS),
    "another value is not tolerated": ([TEAM], [{"key": "team", "value": "b"}], TAINTED),
    "Exists ignores the value": ([TEAM], [{"key": "team", "operator": "Exists"}], FITS),
    "no key tolerates every key": ([TEAM, REPAIR], [{"operator": "Exists"}], FITS),
    "a stated effect must agree": ([TEAM], [{"operator": "Exists", "effect": "NoExecute"}], TAINTED),
    "every taint needs a toleration": ([TEAM, REPAIR], [TEAM], TAINTED),
    "a time limit plays no part": ([REPAIR], [REPAIR | {"tolerationSeconds": 0}], FITS),
    "an unknown operator tolerates nothing": ([TEAM], [TEAM | {"operator": "Gt"}], TAINTED),
}


@rows(("taints", "tolerations", "reason"), CASES)
def test_verdict(taints, tolerations, reason):
    assert on_one_node([node("a", taints=taints)], pod("p", tolerations=tolerations)) == reason
