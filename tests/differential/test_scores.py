from tests.differential.findings import Findings
from tests.differential.scores import compare_scores

SEEDS = (0, 1, 2)
SCORES = {
    "TaintToleration",
    "NodeAffinity",
    "PodTopologySpread",
    "default spreading",
    "InterPodAffinity",
    "NodeResourcesFit",
    "NodeResourcesBalancedAllocation",
    "ImageLocality",
}


def test_points_and_choices_are_those_of_kube_scheduler(plane, api):
    findings = Findings()
    for seed in SEEDS:
        compare_scores(plane, api, seed, findings)
    assert not findings.differences, "\n".join(findings.differences)
    assert set(findings.covered) == SCORES, "each score must have decided some choice"
    assert findings.counts["choices"] >= 100
