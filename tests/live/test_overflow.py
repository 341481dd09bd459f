"""Overflow between two clusters with real Job controllers."""

import json
import re
import subprocess
from base64 import b64encode
from functools import partial
from pathlib import Path

import yaml

from bayplan.sandbox.programs import find_program
from tests.live.pair import invitation, pair_of_clusters
from tests.live.stage import Stage, job, play
from tests.support.api import path_of
from tests.support.manifests import pod, resource

EXAMPLE = Path(__file__).parents[2] / "examples" / "overflow-job.yaml"
HIDDEN = "not-for-redis-or-logs"


class Trip:
    """One namespace on both clusters."""

    def __init__(self, pair, home, *, nodes_at_home=0):
        self.pair, self.home, self.name, self.until = pair, home, home.name, home.until
        self.peer = Stage(pair.peer.api, pair.peer.bayplan, home.name)
        self.peer.create(invitation(home.name))
        self.peer.add_nodes(2)
        home.add_nodes(nodes_at_home)
        for side, count in ((pair.home, nodes_at_home), (pair.peer, 2)):
            self.until(
                lambda side=side, n=count: sum(self.name in key for key in side.bayplan.table("nodes")) == n
            )

    def submit(self, name, size=1, seconds=0, **spec):
        manifest = job(name, size, seconds, managedBy="bayplan.dev/overflow", **spec)
        manifest["spec"]["template"]["spec"]["containers"][0].setdefault(
            "env", [{"name": "KEY", "value": HIDDEN}]
        )
        self.home.create(manifest)

    def path(self, name):
        return f"/apis/batch/v1/namespaces/{self.name}/jobs/{name}"

    def status(self, name):
        return self.home.api.get(self.path(name))["status"]

    def until_shown(self, name, condition, text="", status="True"):
        def shown():
            found = {each["type"]: each for each in self.status(name).get("conditions", ())}
            assert found.get(condition, {}).get("status") == status, found
            assert text in f"{found[condition].get('reason')}: {found[condition].get('message')}"
            return True

        self.until(shown)

    def until_refused(self, name, text):
        self.until_shown(name, "Placed", text, "False")

    def until_ran_once(self, name, **pods):
        self.until_shown(name, "Complete")
        assert self.status(name)["succeeded"] == sum(pods.values())
        self.until(lambda: self.pair.runs(self.name, name) == pods)

    def jobs(self, stage):
        return stage.api.get(self.path("")[:-1])["items"]

    def edit(self, name, **spec):
        self.home.api.patch(self.path(name), {"spec": spec})

    def delete(self, *names):
        for name in names:
            self.home.api.call("DELETE", self.path(name), {"propagationPolicy": "Background"})

    def forbid(self, counted):
        """By a ResourceQuota on the peer, of which the what-if knows nothing."""
        nothing = {counted: "0"}
        quota = self.peer.own(resource("v1", "ResourceQuota", "none", spec={"hard": nothing}))
        self.peer.create(quota)
        self.peer.api.patch(f"{path_of(quota)}/status", {"status": {"hard": nothing, "used": nothing}})

    def until_nothing_is_left(self):
        self.until(lambda: not any(self.jobs(stage) or stage.pods() for stage in (self.home, self.peer)))


def stays_with_room_at_home(pair, stage):
    trip = Trip(pair, stage, nodes_at_home=1)
    trip.submit("gang", 3, completionMode="Indexed")
    trip.until_ran_once("gang", home=3)
    assert trip.status("gang")["completedIndexes"] == "0-2"
    assert not trip.jobs(trip.peer)
    assert "on home" in stage.events("HandedOver")[0]["note"]
    trip.delete("gang")
    trip.until_nothing_is_left()


def leaves_a_full_home(pair, stage):
    trip = Trip(pair, stage, nodes_at_home=1)
    stage.create(pod("filler", 4))
    stage.until_bound(1)
    stage.create(yaml.safe_load(EXAMPLE.read_text()))
    kubectl = [
        find_program("kubectl"),
        f"--kubeconfig={pair.home.plane.kubeconfig}",
        f"--cache-dir={stage.bayplan.directory}",
    ]
    subprocess.run([*kubectl, "-n", stage.name, "wait", "--for=condition=complete", "job/roam"], check=True)
    trip.until_ran_once("roam", peer=4)
    stage.delete("filler")
    trip.delete("roam")
    trip.until_nothing_is_left()


def says_why_it_waits(pair, stage):
    trip = Trip(pair, stage)
    data = {"data": {"key": b64encode(HIDDEN.encode()).decode()}}
    secret = resource("v1", "Secret", "token", **data)
    secret["metadata"]["annotations"] = {"kubectl.kubernetes.io/last-applied-configuration": json.dumps(data)}
    request = {"name": "one", "exactly": {"deviceClassName": "rare"}}
    claim = {"spec": {"devices": {"requests": [request]}}}
    trip.peer.create(secret, resource("resource.k8s.io/v1", "ResourceClaimTemplate", "gpu", spec=claim))
    volumes = [{"name": "a", "secret": {"secretName": "token"}}, {"name": "b", "configMap": {"name": "late"}}]
    needs = {
        "ConfigMap says-why-it-waits/late is missing": {"volumes": volumes},
        "Secret says-why-it-waits/pull is missing": {"imagePullSecrets": [{"name": "pull"}]},
        "ServiceAccount says-why-it-waits/robot is missing": {"serviceAccountName": "robot"},
        'claim "data" not found': {
            "volumes": [{"name": "a", "persistentVolumeClaim": {"claimName": "data"}}]
        },
        "rare": {"resourceClaims": [{"name": "gpu", "resourceClaimTemplateName": "gpu"}]},
        "It cannot be planned": {"priorityClassName": "absent"},
    }
    for index, spec in enumerate(needs.values()):
        trip.submit(f"needy-{index}", pod_spec=spec)
    trip.submit("huge", 17)
    for index, reason in enumerate(needs):
        trip.until_refused(f"needy-{index}", reason)
    trip.peer.create(resource("v1", "ConfigMap", "late"))
    trip.until_refused("huge", "cpu")
    trip.until_refused("huge", "loop: Its kubeconfig leads to this cluster.")
    trip.until(lambda: "cpu" in str(stage.bayplan.redis.hget("bayplan:overflow:jobs", f"{stage.name}/huge")))
    answer = json.loads(stage.bayplan.command("explain", f"{stage.name}/huge", "-o", "json").stdout)
    assert (answer["state"], answer["problems"].keys() >= {"home", "peer"}) == ("waiting", True)
    assert any("peer: " in event["note"] for event in stage.events("Waiting"))
    trip.until_ran_once("needy-0", peer=1)
    assert pair.peer_gate.secret_replies
    assert data["data"]["key"] not in str(pair.peer_gate.secret_replies)


def needs_its_namespace(pair, stage):
    stage.create(manifest := job("lone", 1, 0, managedBy="bayplan.dev/overflow"))
    stage.until(lambda: f"peer: Namespace {stage.name} is missing" in str(stage.get(manifest)["status"]))


def takes_a_refusal(pair, stage):
    trip = Trip(pair, stage)
    trip.forbid("count/jobs.batch")
    trip.submit("unwanted")
    trip.until_refused("unwanted", "peer: It refused the copy with status 403")
    assert "exceeded quota" in stage.events("CopyRefused")[0]["note"]
    trip.delete("unwanted")
    trip.until_nothing_is_left()


def passes_on_suspension(pair, stage):
    trip = Trip(pair, stage)
    trip.submit("long", seconds=600, suspend=True)
    trip.until_shown("long", "Suspended")
    assert not trip.jobs(trip.peer)
    trip.edit("long", suspend=False)
    trip.until(lambda: trip.status("long").get("ready"))
    trip.edit("long", suspend=True)
    trip.until_shown("long", "Suspended")
    trip.until(lambda: not trip.peer.pods())
    trip.edit("long", suspend=False)
    trip.peer.finish(*trip.until(lambda: trip.peer.in_phase("Running")))
    trip.until_shown("long", "Complete")


def outlives_a_deleted_copy(pair, stage):
    trip = Trip(pair, stage)
    result = pair.home_gate.hold(f"{stage.name}/jobs/done/status", '"Complete"')
    trip.submit("done")
    trip.submit("cut", seconds=600)
    trip.until(lambda: result.reached.is_set() and trip.status("cut").get("ready"))
    for copy in trip.jobs(trip.peer):
        pair.peer.api.call("DELETE", trip.path(copy["metadata"]["name"]), {"propagationPolicy": "Background"})
    pair.home.api.patch(trip.path("done"), {"metadata": {"labels": {"outdates": "the-held-write"}}})
    result.released.set()
    trip.until_ran_once("done", peer=1)
    trip.until_shown("cut", "Failed", "CopyLost")
    trip.until(lambda: not trip.jobs(trip.peer))
    assert pair.runs(stage.name, "cut") == {"peer": 1}


def survives_kills(pair, stage):
    """Each Job has another write in flight when the worker dies. They all land after the Jobs are gone."""
    trip, home, peer = Trip(pair, stage), pair.home_gate.hold, pair.peer_gate.hold
    choice = {"choose": home("PATCH", "jobs/choose/status", '"chosen"')}
    running = {
        "hold": home("PATCH", "jobs/hold ", "finalizers"),
        "create": peer("POST", '"create-'),
        "record": home("jobs/record/status", '"sent"'),
        "resume": peer("PATCH", "jobs/resume-", '"suspend":false'),
        "mirror": home("jobs/mirror/status", '"Complete"'),
        "let-go": peer("PATCH", "jobs/let-go-", '"finalizers":[]'),
    }
    deleting = {"remove": peer("DELETE", "jobs/remove-"), "release": home("jobs/release ", '"finalizers":[]')}

    for name in running | deleting:
        trip.submit(name)
    trip.until(lambda: all(pair.runs(stage.name, name) for name in deleting))
    trip.delete(*deleting)
    trip.until(lambda: all(hold.reached.is_set() for hold in (running | deleting).values()))
    trip.submit("choose")  # Last, since a round waits for this write.
    trip.until(choice["choose"].reached.is_set)
    pair.kill_lane("overflow-peer")
    for name in choice | running:
        trip.until_ran_once(name, peer=1)
    trip.delete(*choice, *running)
    trip.until_nothing_is_left()
    for hold in (choice | running | deleting).values():
        hold.released.set()
        trip.until(hold.landed.is_set)
    trip.until_nothing_is_left()
    assert all(pair.runs(stage.name, name) == {"peer": 1} for name in choice | running | deleting)


def survives_outages(pair, trip):
    """The peer has another name by now, which changes nothing for its Jobs."""
    trip.until(lambda: trip.status("running").get("ready") and trip.status("deleted").get("ready"))
    creation = pair.peer_gate.hold("POST", '"in-doubt-')
    trip.submit("in-doubt")
    trip.until(creation.reached.is_set)
    pair.peer.plane.stop_api_server()
    creation.released.set()
    for side in (pair.home, pair.peer):
        side.bayplan.redis.flushall()
    trip.delete("deleted")
    trip.submit("fresh")
    trip.until_refused("fresh", "renamed: Its API server cannot be reached.")
    trip.until_refused("in-doubt", "Chosen")
    assert trip.status("deleted")["active"] == 1
    pair.peer.plane.start_api_server()
    trip.peer.finish(*trip.peer.pods("running"))
    for name in ("running", "in-doubt", "fresh"):
        trip.until_ran_once(name, peer=1)
    trip.delete("running", "in-doubt", "fresh")
    trip.until_nothing_is_left()


def test_overflow(scratch):
    with pair_of_clusters(scratch) as pair:
        home = pair.home
        loop = {"name": "loop", "kubeconfig": str(home.kubeconfig), "redisUrl": f"unix://{scratch}/{HIDDEN}"}
        pair.configure("peer", ["*"], [loop])
        pair.start_jobs()
        outages, late = (Trip(pair, Stage(home.api, home.bayplan, name)) for name in ("outages", "late"))
        for name in ("running", "deleted"):
            outages.submit(name, seconds=600)
        late.forbid("pods")
        late.submit("stuck")
        scenarios = (
            *(stays_with_room_at_home, leaves_a_full_home, says_why_it_waits, needs_its_namespace),
            *(takes_a_refusal, passes_on_suspension, outlives_a_deleted_copy, survives_kills),
        )
        play(home.api, home.bayplan, *(partial(scenario, pair) for scenario in scenarios))
        status = home.bayplan.command("status").stdout
        assert re.search(r"loop +0 +Its kubeconfig leads to this cluster.\s+peer +[1-9] +takes Jobs", status)
        reports = [
            home.bayplan.redis.hgetall(f"bayplan:{key}") for key in ("overflow", "overflow:jobs", "control")
        ]
        assert HIDDEN not in f"{reports}{pair.jobs.log}"

        late.until_shown("stuck", "Placed", "on peer")
        late.home.add_nodes(1)
        halt = pair.peer_gate.hold("PATCH", "jobs/stuck-", '"suspend":true')
        pair.configure("peer", ["*"], overflowStartSeconds=1)
        late.until(halt.reached.is_set)
        late.until_refused("stuck", "did not start within 1 s")
        pair.configure("renamed", ["*"])
        late.until(lambda: home.bayplan.redis.hexists("bayplan:overflow", "renamed"))
        survives_outages(pair, outages)
        late.until_ran_once("stuck", home=1)
        assert not late.jobs(late.peer)
