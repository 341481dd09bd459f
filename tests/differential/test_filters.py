from tests.differential.filters import compare_filters
from tests.differential.findings import Findings

SEEDS = (1, 4, 5, 7)  # Together they reach the rare reasons too. A changed generator may need others.
REASONS = [
    "node(s) were unschedulable",
    "node(s) had untolerated taint(s)",
    "node(s) didn't match Pod's node affinity/selector",
    "node(s) didn't satisfy plugin(s) [NodeAffinity]",
    "pod affinity terms conflict",
    "node(s) didn't have free ports for the requested pod ports",
    "Too many pods",
    "Insufficient cpu",
    "Insufficient memory",
    "Insufficient ephemeral-storage",
    "Insufficient hugepages-2Mi",
    "Insufficient example.com/gpu",
    "node(s) didn't match pod affinity rules",
    "node(s) didn't match pod anti-affinity rules",
    "node(s) didn't satisfy existing pods anti-affinity rules",
    "node(s) didn't match pod topology spread constraints",
    "node(s) didn't match pod topology spread constraints (missing required label)",
    "node(s) had no available disk",
    "node(s) unavailable due to PersistentVolumeClaim with ReadWriteOncePod access mode "
    "already in-use by another pod",
    "node(s) exceed max volume count",
    "node(s) didn't match PersistentVolume's node affinity",
    "node(s) didn't find available persistent volumes to bind",
    "node(s) did not have enough free storage",
    "node(s) had no available volume zone",
    "pod has unbound immediate PersistentVolumeClaims",
    "persistentvolumeclaim _ not found",
    "persistentvolumeclaim _ is being deleted",
    "persistentvolumeclaim _ bound to non-existent persistentvolume _",
    "persistentvolume _ not found",
    "waiting for ephemeral volume controller to create the persistentvolumeclaim _",
    "PVC _ was not created for pod _ (pod is not owner)",
    "cannot allocate all claims",
    "resourceclaim not available on the node",
    "could not find ResourceClaim _",
    "resourceclaim _ is being deleted",
    "pod _: ResourceClaim not created yet",
    "ResourceClaim _ was not created for pod _ (pod is not owner)",
    "request _: device class unknown does not exist",
]
ACCEPTS = ["accepted", "accepted with volumes", "accepted with devices"]


def test_verdicts_and_reasons_are_those_of_kube_scheduler(plane, api):
    findings = Findings()
    for seed in SEEDS:
        compare_filters(plane, api, seed, findings)
    assert not findings.differences, "\n".join(findings.differences)
    assert [reason for reason in REASONS if not findings.covered[reason]] == []
    assert min(findings.covered[kind] for kind in ACCEPTS) >= 20
    assert 0.15 < findings.counts["accepts"] / findings.counts["verdicts"] < 0.6
