"""A few seeded mutations for each parser. `python -m tests.fuzz` runs many more."""

import random

import pytest

from tests.fuzz.mutation import mutated
from tests.fuzz.targets import TARGETS


@pytest.mark.parametrize("name", TARGETS)
def test_only_documented_errors_escape(name):
    rng, samples = random.Random(0), TARGETS[name].samples()
    for _ in range(40):
        TARGETS[name].run(mutated(rng, rng.choice(samples)))
