"""Fuzz one parser with atheris: `python -m tests.fuzz TARGET [libFuzzer's options]`."""

import random
import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["bayplan"], enable_loader_override=False):
    from tests.fuzz.mutation import mutated
    from tests.fuzz.targets import TARGETS


def mutate(data, size, seed):
    return mutated(random.Random(seed), data)[:size] if seed % 4 else atheris.Mutate(data, size)


if len(sys.argv) < 2 or sys.argv[1] not in TARGETS:
    sys.exit(f"name one of: {', '.join(TARGETS)}")
target, corpus = TARGETS[sys.argv[1]], Path(tempfile.gettempdir(), f"bayplan-fuzz-{sys.argv[1]}")
corpus.mkdir(exist_ok=True)
for number, sample in enumerate(target.samples()):
    (corpus / str(number)).write_bytes(sample)
options = [
    "-max_total_time=60",
    "-timeout=10",
    "-max_len=32768",
    f"-artifact_prefix={corpus}-",
    *sys.argv[2:],
]
atheris.Setup([sys.argv[0], str(corpus), *options], lambda data: target.run(data), custom_mutator=mutate)
atheris.Fuzz()
