"""The example of docs/rules.md, registered as that page says."""

import inspect
import re
from types import ModuleType

import pytest

from bayplan import rules
from bayplan.model.decisions import Placement
from bayplan.planning import fit, placement
from bayplan.planning.planner import Cycle
from bayplan.rules import registry
from tests.support.manifests import node, pod
from tests.support.manual import ROOT, page
from tests.support.world import World

BLOCKS = dict(re.findall(r"```(\w+)\n(.*?)```", page("rules"), re.DOTALL))
GPU = {"nvidia.com/gpu": 1}


def patched(source, diff):
    for hunk in re.split(r"@@.*\n", diff)[1:]:
        before = re.sub(r"^(\+.*\n| )", "", hunk, flags=re.MULTILINE)
        assert source.count(before) == 1
        source = source.replace(before, re.sub(r"^.", "", hunk, flags=re.MULTILINE))
    return source


@pytest.fixture
def world(monkeypatch):
    example, registered = ModuleType("gpu_nodes"), {}
    exec(BLOCKS["python"], vars(example))
    monkeypatch.setattr(rules, "gpu_nodes", example, raising=False)
    exec(patched(inspect.getsource(registry), BLOCKS["diff"]), registered)
    for user in (fit, placement):
        monkeypatch.setattr(user, "RULES", registered["RULES"])
    return World(node("gpu", extended=GPU), pod("plain"), pod("trainer", requests=GPU)).settle()


def test_the_planner_follows_it_and_says_so(world):
    assert world.placed == {"trainer": "gpu"}
    assert world.waits["plain"].message.startswith(BLOCKS["text"].strip())


def test_the_recheck_enforces_it(world):
    outcome = world.judge(Cycle([Placement("plain", "gpu")]))
    assert outcome == ([], "default/plain on gpu: node(s) were kept for GPU pods")


def test_a_changed_node_wakes_the_pod(world):
    world.put(node("gpu"))
    assert world.settle().placed["plain"] == "gpu"


def test_every_file_that_the_page_names_exists():
    homes = [ROOT / each for each in ("", "shared/bayplan", "shared/bayplan/rules", "tests/rules")]
    named = set(re.findall(r"`([\w/]+\.(?:py|yaml))`", page("rules")))
    assert {name for name in named if not any((home / name).exists() for home in homes)} == {"gpu_nodes.py"}
