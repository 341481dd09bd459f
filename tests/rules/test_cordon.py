from tests.rules.table import FITS, on_one_node, rows
from tests.support.manifests import node, pod

CORDONED = "node(s) were unschedulable"
KEY = "node.kubernetes.io/unschedulable"

CASES = {
    "a cordon refuses a plain pod": ([], CORDONED),
    "its taint can be tolerated": ([{"key": KEY, "operator": "Exists"}], FITS),
    "tolerating everything is enough": ([{"operator": "Exists"}], FITS),
    "another effect is not": ([{"key": KEY, "operator": "Exists", "effect": "NoExecute"}], CORDONED),
}


@rows(("tolerations", "reason"), CASES)
def test_verdict(tolerations, reason):
    assert on_one_node([node("a", unschedulable=True)], pod("p", tolerations=tolerations)) == reason
