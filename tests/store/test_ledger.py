import pytest

from bayplan.ingester.ledger import Ledger
from bayplan.kube.kinds import NODES
from bayplan.kube.objects import ClusterPosition
from bayplan.model.changes import Changes
from bayplan.model.facts import Node

STORED = {"cluster": "ours", "/api/v1/pods": "70", "/api/v1/nodes": ""}


@pytest.mark.parametrize(
    ("cluster", "current", "resumes"),
    [("ours", "70", True), ("ours", "69", False), ("another", "90", False), ("ours", "opaque", False)],
)
def test_watches_resume_only_on_the_same_history(cluster, current, resumes):
    assert Ledger(Changes(versions=STORED)).can_resume(ClusterPosition(cluster, current)) == resumes


def test_a_version_is_logged_only_with_facts():
    ledger = Ledger(Changes(versions=STORED))
    ledger.versions["/api/v1/pods"] = "71"
    assert not len(ledger.take_batch())
    ledger.put(NODES, "a", (Node(), None))
    assert ledger.take_batch().versions == {"/api/v1/pods": "71"}
