"""Reads as much of the Dockerfile as the tests need."""

import json
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).parents[2]


@dataclass
class Stage:
    user: str = "root"
    entrypoint: list[str] = field(default_factory=list)
    copies: list[list[str]] = field(default_factory=list)  # From the build context; the target is last.
    runs: list[str] = field(default_factory=list)


def stages():
    """By name, in the file's order."""
    found = {}
    for line in (ROOT / "Dockerfile").read_text().replace("\\\n", "").splitlines():
        instruction, _, rest = line.partition(" ")
        if instruction == "FROM":
            base, _, name = rest.split()
            parent = found.get(base, Stage())
            stage = found[name] = Stage(parent.user, parent.entrypoint)
        elif instruction == "USER":
            stage.user = rest
        elif instruction == "ENTRYPOINT":
            stage.entrypoint = json.loads(rest)
        elif instruction == "COPY" and not rest.startswith("--from"):
            stage.copies.append(rest.split())
        elif instruction == "RUN":
            stage.runs.append(rest)
    return found
