"""The inspect commands and shadow mode, on one real cluster."""

import json
import random
from pathlib import Path

import pytest
import yaml

from bayplan.sandbox.daemon import Daemon
from bayplan.sandbox.programs import find_program
from tests.insight.test_what_if import deployment
from tests.live.stage import Stage, members, play
from tests.support.api import path_of
from tests.support.edits import Editor
from tests.support.manifests import ZONE, pod, pods, priority_class, resource, spread
from tests.support.waiting import eventually

ROLES = Path(__file__).parents[2] / "k8s" / "roles.yaml"
SECRET = "hunter2"


def ask(bayplan, *arguments, **environment):
    result = bayplan.command(*arguments, "-o", "json", **environment)
    assert result.stdout, result.stderr
    return result.returncode, json.loads(result.stdout)


def remedies_work(stage):
    rng = random.Random(1)
    stage.add_nodes(1, "tainted", cpu=2, taints=[{"key": "team", "effect": "NoSchedule"}])
    (full,) = stage.add_nodes(1, cpu=4)
    stage.create(pod("old", 3, nodeName=full))
    for name, waiting in (("lone", [pod("lone", 2)]), ("gang-0", members("gang", 2, 3))):
        stage.create(*waiting)
        shown = stage.until_waiting(len(waiting), "Unschedulable", name[:4])[name]
        answer = ask(stage.bayplan, "explain", f"{stage.name}/{name}")[1]
        assert answer["message"].partition(":")[0].endswith(("available", "does not fit"))
        assert shown.startswith(answer["reason"])
        own = [each for each in answer["remedies"] if each["edits"][0]["action"] not in ("priority", "drop")]
        objects = [each | {"apiVersion": "v1", "kind": "Pod"} for each in stage.pods().values()]
        objects += [
            each | {"apiVersion": "v1", "kind": "Node"} for each in stage.api.get("/api/v1/nodes")["items"]
        ]
        editor = Editor(objects, rng.choice(own)["edits"])
        stage.delete(*(each["metadata"]["name"] for each in editor.removed))
        stage.api.create(*editor.added)
        stage.until(lambda name=name: name in stage.bound())


def a_plan_comes_true_and_is_remembered(stage):
    (only,) = stage.add_nodes(1, cpu=4)
    stage.api.create(priority_class("planned", 9))
    stage.create(pod("low", 3, terminationGracePeriodSeconds=0))
    stage.until_bound(1)
    web = stage.own(deployment("web", 3, pod("", 2, priorityClassName="planned")))
    (file := stage.bayplan.directory / "web.yaml").write_text(yaml.safe_dump(web))
    code, plan = ask(stage.bayplan, "plan", "-f", str(file))
    (workload,), (victim,) = plan["workloads"], plan["evictions"]
    assert (code, list(workload["placed"].values()), victim["pod"]) == (1, [only] * 2, f"{stage.name}/low")
    assert list(stage.pods()) == ["low"]

    stage.create(web)
    bound = stage.until_bound(2, "web")
    stage.until_waiting(1, "Insufficient cpu", "web")
    gone = ask(stage.bayplan, "explain", "low", "-n", stage.name)[1]
    assert [(each["action"], each["node"]) for each in gone["history"]] == [
        ("bound", only),
        ("evicted", only),
    ]
    assert gone["history"][1]["beneficiary"].startswith(f"pod {stage.name}/web-")
    assert {each["worker"] for each in gone["history"]} <= set(stage.bayplan.control["workers"])
    shown = stage.bayplan.command("explain", f"{stage.name}/{min(bound)}").stdout
    assert f"bound to {only}, planned by worker" in shown


def a_secret_leaves_no_trace(stage):
    stage.add_nodes(1)
    pair = [pod("fits"), pod("waits", 99)]
    for each in pair:
        each["spec"]["containers"][0] |= {"env": [{"name": "KEY", "value": SECRET}], "args": [SECRET]}
        each["metadata"]["annotations"] = {
            "kubectl.kubernetes.io/last-applied-configuration": json.dumps(each)
        }
    stage.create(*pair)
    stage.until_bound(1)
    stage.until_waiting(1, "Unschedulable")
    dump = stage.bayplan.command("dump").stdout
    assert ('"waits"' in dump, SECRET in dump) == (True, False)


def everything_in(redis):
    readers = {"hash": redis.hgetall, "string": redis.get, "stream": redis.xrange}
    return str(
        [readers[kind](key) for key in redis.scan_iter("bayplan:*") if (kind := redis.type(key)) in readers]
    )


def shadow_kube_scheduler(api, plane, bayplan, scratch):
    stage = Stage(api, bayplan, "shadowed")
    machines = [name for zone in "abc" for name in stage.add_nodes(1, zone, {ZONE: zone}, cpu=4)]
    role, binding, *_ = yaml.safe_load_all(ROLES.read_text())
    binding["subjects"] = [{"kind": "ServiceAccount", "name": "default", "namespace": stage.name}]
    api.create(role, binding)
    account = path_of(resource("v1", "ServiceAccount", "default", stage.name))
    token = api.call("POST", f"{account}/token", {"spec": {}})["status"]["token"]
    reader = {"BAYPLAN_KUBECONFIG": str(plane.kubeconfig_for(token, "reader")), "BAYPLAN_REDIS_URL": ""}
    eventually(
        lambda: "create pods/binding" in bayplan.command("run", **reader).stderr.partition("to ")[2][:19]
    )
    shadow = bayplan.start("run", "--shadow", **reader, TMPDIR=str(scratch))
    options = [f"--kubeconfig={plane.kubeconfig}", "--leader-elect=false", "--secure-port=0"]
    peer = Daemon([str(find_program("kube-scheduler")), *options], scratch / "peer.log")
    try:
        shadow.until_logged('"message":"synced"')
        eventually(lambda: bayplan.command("status", **reader).returncode == 0)
        theirs = {"schedulerName": "default-scheduler", "labels": {"app": "x"}}
        stage.create(
            *pods("p", 13, **theirs, topologySpreadConstraints=spread(ZONE, app="x")), pod("ours", 0)
        )
        stage.until_bound(12)
        stage.create(pod("forced", nodeName=machines[0], **theirs))
        shadow.until_logged('"message":"disagreement"')
        report = ask(bayplan, "status", **reader)[1]["shadow"]
    finally:
        peer.stop()
    assert [(each["pod"], each["reason"]) for each in report["latest"]] == [
        ("shadowed/forced", "Insufficient cpu")
    ]
    assert report["compared"] == 14
    assert ask(bayplan, "explain", "shadowed/ours", **reader)[1]["cause"] == "turn"
    assert (shadow.stop(), stage.bound("ours"), stage.waits("ours")) == (0, {}, {})


@pytest.mark.controllers
def test_inspecting(api, plane, bayplan, scratch):
    shadow_kube_scheduler(api, plane, bayplan, scratch)
    running = bayplan.run()
    play(api, bayplan, remedies_work, a_plan_comes_true_and_is_remembered, a_secret_leaves_no_trace)
    stored = everything_in(bayplan.redis)
    assert ('"waits"' in stored, SECRET in stored + running.log) == (True, False)

    assert ask(bayplan, "audit") == (0, {"drifted": 0, "records": []})
    bayplan.redis.hdel("bayplan:nodes", "shadowed-a0")
    assert ask(bayplan, "audit") == (1, {"drifted": 1, "records": ["nodes/shadowed-a0"]})
    assert bayplan.command("audit", BAYPLAN_REDIS_URL="unix:///absent").returncode == 2
