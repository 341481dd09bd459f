from tests.rules.storage import EPHEMERAL, bound_claim, mounting, volume
from tests.rules.table import FITS, on_one_node, owned, rows, wakes
from tests.support.manifests import ZONE, node, pod

ELSEWHERE = "node(s) had no available volume zone"
OLD_ZONE = "failure-domain.beta.kubernetes.io/zone"
REGION = "topology.kubernetes.io/region"

CASES = {
    "the same zone passes": ({ZONE: "z1"}, {ZONE: "z1"}, FITS),
    "another does not": ({ZONE: "z1"}, {ZONE: "z2"}, ELSEWHERE),
    "a volume may list several": ({ZONE: "z1__z2"}, {ZONE: "z2"}, FITS),
    "a node without such labels passes": ({ZONE: "z1"}, {}, FITS),
    "a node with some needs them all": ({ZONE: "z1", REGION: "r"}, {ZONE: "z1"}, ELSEWHERE),
    "an old key falls back to the new": ({OLD_ZONE: "z1"}, {ZONE: "z1"}, FITS),
    "but not the reverse": ({ZONE: "z1"}, {OLD_ZONE: "z1"}, ELSEWHERE),
}


@rows(("of_volume", "of_node", "reason"), CASES)
def test_verdict(of_volume, of_node, reason):
    objects = [node("a", labels=of_node), volume("v", labels=of_volume), bound_claim("c", "v")]
    assert on_one_node(objects, mounting("c")) == reason


def test_ephemeral_claims_are_skipped():
    objects = [node("a", "z1"), volume("v", labels={ZONE: "z2"}), owned(bound_claim("p-scratch", "v"))]
    assert on_one_node(objects, pod("p", volumes=EPHEMERAL)) == FITS


def test_a_parked_pod_wakes_when_its_volume_is_relabelled():
    objects = [node("a", "z1"), volume("v", labels={ZONE: "z2"}), bound_claim("c", "v"), mounting("c")]
    assert wakes(objects, volume("v", labels={ZONE: "z1"})) == "a"
