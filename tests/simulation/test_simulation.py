"""A few seeds of the simulation, and proof that it can fail. `python -m tests.simulation` runs many."""

import multiprocessing
import re

import pytest

from tests.simulation import sabotage
from tests.simulation.kernel import ViolationError
from tests.simulation.run import simulate, trace_of


@pytest.fixture(scope="module")
def run():
    """Calls a function in a process with the command's hash seed, so that the command replays a failure."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONHASHSEED", "0")
        pool = multiprocessing.get_context("spawn").Pool(1)
    with pool:
        yield lambda function, *args, **options: pool.apply(function, args, options)


def test_the_promises_hold(run, subtests):
    for seed in range(16):
        with subtests.test(seed=seed):
            run(simulate, seed)


def test_a_seed_replays_exactly_whatever_ran_before(run):
    first, other, again = (run(trace_of, seed) for seed in (2, 3, 2))
    assert first == again != other


@pytest.mark.parametrize(
    ("broken_rule", "faults", "finding"),
    [
        (sabotage.release_a_bind_in_doubt, ["late writes"], "overcommit|queue limit|anti-affinity"),
        (sabotage.evict_without_nominating, [], "eviction without a beneficiary"),
        (sabotage.patch_any_version, ["late writes"], "false condition"),
        (sabotage.lose_wake_ups, [], "waits though it fits|nominated for ever"),
    ],
)
def test_a_broken_rule_is_caught(run, broken_rule, faults, finding):
    for seed in range(60):
        try:
            run(simulate, seed, faults=faults, sabotage=broken_rule)
        except ViolationError as violation:
            if re.search(finding, str(violation)):
                run(simulate, seed, faults=faults)  # With the rule, the same seed passes.
                return
    pytest.fail("no seed noticed")
