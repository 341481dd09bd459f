"""A plan that was built on the one before counts only if all of that one did."""

from unittest.mock import Mock

import pytest

from bayplan.binder.journal import Journal
from bayplan.binder.judge import Judge
from bayplan.model.decisions import Placement, Plan
from tests.support.manifests import node, pods
from tests.support.world import World


def plan(number, on="a", *, follows=True):
    return Plan("w0", number, "epoch", 0, [Placement(f"p-{number:04d}", on)], [], follows)


CASES = {
    "after an accepted one": ([plan(1, follows=False), plan(2), plan(3)], [1, 2, 3]),
    "not after a refused one, nor the next": ([plan(1, "gone", follows=False), plan(2), plan(3)], []),
    "not after a lost one": ([plan(1, follows=False), plan(3)], [1]),
    "not as the first that the binder sees": ([plan(2)], []),
    "a new cycle starts afresh": ([plan(1, "gone", follows=False), plan(2, follows=False), plan(3)], [2, 3]),
}


@pytest.mark.parametrize(("plans", "accepted"), CASES.values(), ids=list(CASES))
def test_a_following_plan_is_accepted(plans, accepted):
    journal = Journal()
    journal.cluster = cluster = World(node("a", cpu=4), *pods("p", 4)).cluster
    judge = Judge(journal, *(Mock() for _ in range(6)))
    for each in plans:
        judge.judge(each)
    assert list(cluster.assumed) == [f"p-{number:04d}" for number in accepted]
    assert cluster.verdicts["w0"].number == plans[-1].number
