"""The inspect commands on files, with no cluster and no Redis."""

import json
import os
import subprocess
from pathlib import Path

import msgspec
import pytest
import yaml

from bayplan.model.dumps import read_dump
from tests.support.installation import BAYPLAN, clean_environment
from tests.support.manifests import node, pod

DUMPS = sorted(Path(__file__).with_name("dumps").glob("*.json"))
CLEAN = """\
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 3
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers:
        - name: main
          image: web
          resources: {requests: {cpu: "1"}}
"""
CONFIG = "scoring: mostAllocated\nnodeSelector: {pool: '1.10'}\n"


@pytest.fixture
def listing():
    stuck = pod("stuck", 9, schedulerName="default-scheduler")
    stuck["status"] = {"conditions": [{"type": "PodScheduled", "status": "False", "reason": "\x1b[2Jodd é"}]}
    machines = [node(name, cpu=4, labels={"pool": pool}) for name, pool in (("a", "1.10"), ("b", "1.1"))]
    return {"apiVersion": "v1", "kind": "List", "items": [*machines, pod("old", nodeName="a"), stuck]}


@pytest.fixture
def command(scratch, listing):
    (scratch / "cluster.json").write_text(json.dumps(listing))

    def run(*arguments, given=b"", **environment):
        environment = clean_environment(scratch, BAYPLAN_REDIS_URL="unix:///absent", **environment)
        result = subprocess.run(
            [BAYPLAN, *arguments], env=environment, input=given, capture_output=True, cwd=scratch
        )
        return result.returncode, result.stdout.decode(), result.stderr.decode()

    return run


def test_files_as_people_save_them_give_the_same_plan(command, scratch, listing):
    def plan(manifest, config, cluster):
        (scratch / "config").write_bytes(config)
        (scratch / "state").write_bytes(cluster)
        code, shown, _ = command("plan", "-f-", "--from=state", "--config=config", "-ojson", given=manifest)
        return code, [list(each["placed"].values()) for each in json.loads(shown)["workloads"]]

    def windows(text, encoding="utf-8-sig"):
        return text.replace("\n", "\r\n").encode(encoding)

    assert plan(CLEAN.encode(), CONFIG.encode(), json.dumps(listing).encode()) == (0, [["a"] * 3])
    untidy = f"---\n# Nothing.\n---\n{CLEAN}---\napiVersion: v1\nkind: Secret\nmetadata: {{name: s}}\n---\n"
    untidy = untidy.replace('{requests: {cpu: "1"}}', "{limits: {cpu: 1}}")
    config = f"---\n# Ours.\n{CONFIG}packGpus:\n".replace("'", "")
    assert plan(windows(untidy), windows(config), windows(yaml.safe_dump(listing), "utf-16")) == (
        0,
        [["a"] * 3],
    )


def test_plan_says_no_with_1_and_cannot_tell_with_2(command):
    code, shown, _ = command("plan", "-f-", "--from=cluster.json", given=CLEAN.replace(": 3", ": 9").encode())
    assert (code, shown.splitlines()[-1]) == (1, "It does not fit.")
    assert "Add 1 node like a." in shown
    code, shown, error = command(
        "plan", "-f-", "--from=cluster.json", given=CLEAN.replace('"1"', "one").encode()
    )
    assert (code, shown) == (2, "")
    assert all(
        part in error for part in ("standard input", "Deployment default/web", "resources.requests.cpu")
    )


def test_a_node_can_be_removed_without_a_manifest(command):
    assert command("plan", "--remove-node=b", "--from=cluster.json") == (
        0,
        "No pod needs a new node.\n\nIt fits.\n",
        "",
    )


def test_a_daemon_set_follows_added_and_removed_nodes(command):
    given = CLEAN.replace("Deployment", "DaemonSet").encode()
    code, shown, _ = command(
        "plan", "-f-", "--from=cluster.json", "-ojson", "--add-nodes=a=1", "--remove-node=b", given=given
    )
    assert (code, list(json.loads(shown)["workloads"][0]["placed"].values())) == (0, ["a", "a-new-1"])


def test_copies_of_no_pods_are_not_counted(command):
    given = CLEAN.replace(": 3", ": 0").encode()
    assert command("plan", "-f-", "--from=cluster.json", "--copies", given=given)[1].endswith("It fits.\n")


def test_a_config_that_lists_only_bayplan_leaves_other_pods_alone(command, scratch):
    (scratch / "config").write_text("schedulerNames: [bayplan]")
    assert "waiting (scheduler)" in command("explain", "stuck", "--from=cluster.json", "--config=config")[1]


def test_output_that_cannot_be_written_is_no_verdict(command, scratch):
    def plan(output):
        arguments = [BAYPLAN, "plan", "--remove-node=b", "--from=cluster.json"]
        result = subprocess.run(
            arguments, env=clean_environment(scratch), stdout=output, stderr=subprocess.PIPE, cwd=scratch
        )
        return result.returncode, result.stderr.count(b"\n")

    reading, writing = os.pipe()
    os.close(reading)
    with os.fdopen(writing, "wb") as closed, (scratch / "cluster.json").open("rb") as unwritable:
        assert (plan(closed), plan(unwritable)) == ((141, 0), (2, 1))


def test_a_dump_gives_the_answers_of_its_source(command, scratch):
    (scratch / "copy.json").touch(0o644)
    assert command("dump", "copy.json", "--from=cluster.json") == (0, "", "")
    assert (scratch / "copy.json").stat().st_mode & 0o077 == 0
    (scratch / "copy.json").write_text((scratch / "copy.json").read_text(), encoding="utf-16")
    for question in (["nodes"], ["explain", "stuck", "-ojson"]):
        assert command(*question, "--from=copy.json") == command(*question, "--from=cluster.json")
    assert "3.0 / 4.0" in command("nodes", "a", "--from=copy.json")[1]


def test_no_control_character_reaches_the_terminal(command):
    code, shown, _ = command("status", "--from=cluster.json", PYTHONIOENCODING="ascii")
    assert (code, "1 ?[2Jodd \\xe9" in shown) == (0, True)


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (b'{"bayplan_dump":99}', "needs a later release"),
        (
            b'{"bayplan_dump":1,"time":0,"state":{"pods":{"u":{"name":"p"}}}}',
            "missing required field `namespace`",
        ),
        (b'{"bayplan_dump":1,"time":0,"state":{"po', "is damaged"),
        (b"", "has no nodes"),
    ],
)
def test_a_bad_file_gets_one_line(command, content, complaint):
    code, shown, error = command("nodes", "--from=-", given=content)
    assert (code, shown, complaint in error, error.count("\n")) == (1, "", True, 1)


@pytest.mark.parametrize("path", DUMPS, ids=lambda path: path.name)
def test_the_dumps_of_every_release_open_whole(command, path):
    def holds(outer, inner):
        if isinstance(inner, dict):
            return all(key in outer and holds(outer[key], value) for key, value in inner.items())
        return outer == inner

    opened = msgspec.json.encode(read_dump(path.name, path.read_bytes()), order="deterministic")
    assert holds(json.loads(opened), json.loads(path.read_text()))
    assert command("explain", "default/stuck", f"--from={path}")[1].startswith("pod default/stuck: waiting")
