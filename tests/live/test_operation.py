"""What an operator sees and does while Bayplan runs."""

import json
import re
import signal
import urllib.error
import urllib.request

import psutil
import pytest
from redis import Redis
from rq import Queue
from rq.serializers import JSONSerializer

from tests.support.api import path_of
from tests.support.manifests import node, pod
from tests.support.waiting import consistently, eventually


def fetch(port, path):
    try:
        with urllib.request.urlopen(f"http://127.0.0.1:{port}{path}", timeout=5) as reply:
            return reply.status, reply.read().decode()
    except urllib.error.HTTPError as error:
        with error:
            return error.code, ""
    except OSError:
        return None, ""


def test_conditions_events_and_status(api, bayplan):
    secret = pod("fits", 1, "1Gi")
    secret["spec"]["containers"][0] |= {"env": [{"name": "KEY", "value": "hunter2"}], "command": ["hunter2"]}
    api.create(node("only", cpu=2), secret, pod("large", 3), pod("gated", schedulingGates=[{"name": "x/y"}]))
    running = bayplan.run()
    message = "0/1 nodes are available: 1 Insufficient cpu. preemption: 0/1 nodes are available: "
    message += "1 Preemption is not helpful for scheduling."
    assert api.wait_of("large") == ("Unschedulable", message)
    assert [event["note"] for event in eventually(lambda: api.events("FailedScheduling"))] == [message]
    assert [event["note"] for event in eventually(lambda: api.events("Scheduled"))] == [
        "Successfully assigned default/fits to only"
    ]
    assert api.wait_of("gated")[0] == "SchedulingGated"

    def status_shows_it():
        """The binder's overview may be a moment older than the API server's objects."""
        shown = bayplan.command("status", "-o", "json")
        status = json.loads(shown.stdout)
        counts = (shown.returncode, status["nodes"], status["bound"], len(status["workers"]))
        return counts == (0, 1, 1, 2) and status["waiting"] == waiting and status

    waiting = {"Unschedulable": 1, "SchedulingGated": 1}
    assert eventually(status_shows_it)["capacity"]["cpu"] == {"total": 2000, "unallocated": 1000}
    assert "hunter2" not in str(bayplan.redis.xrange("bayplan:log")) + running.log

    api.patch(path_of(pod("gated")), {"spec": {"schedulingGates": None}})
    assert api.node_of("gated") == "only"
    assert running.stop() == 0
    assert all(json.loads(line)["level"] == "info" for line in running.log.splitlines())
    stopped = bayplan.command("status")
    assert stopped.returncode == 1
    assert "no ingester is active; no binder is active" in stopped.stdout


def test_heartbeats_and_status_changes_write_nothing(api, bayplan):
    api.create(node("only"), pod("p", nodeName="only"))
    bayplan.run(workers=1)
    position = bayplan.redis.hget("bayplan:meta", "sequence")
    beat = {"type": "Ready", "status": "True", "lastHeartbeatTime": "2030-01-01T00:00:00Z"}
    api.patch("/api/v1/nodes/only/status", {"status": {"conditions": [beat]}})
    api.patch(f"{path_of(pod('p'))}/status", {"status": {"phase": "Running"}})
    consistently(lambda: bayplan.redis.hget("bayplan:meta", "sequence") == position)


def test_the_config_is_reloaded_and_a_bad_edit_is_ignored(api, bayplan):
    api.create(node("only"), pod("first", schedulerName="default-scheduler"))
    running = bayplan.run()
    consistently(lambda: not api.placements(), 0.5)
    bayplan.configure(schedulerNames=["default-scheduler"])
    assert api.node_of("first") == "only"
    bayplan.configure(shedulerNames=[])
    running.until_logged("unknown key 'shedulerNames'")
    api.create(pod("second", schedulerName="default-scheduler"))
    assert api.node_of("second") == "only"


def test_the_audit_repairs_drift(api, bayplan, port):
    bayplan.configure(auditSeconds=1)
    api.create(node("a"), node("b"), pod("p", nodeName="a"))
    bayplan.start_each(workers=1)
    truth = {name: bayplan.table(name) for name in ("nodes", "pods", "shapes")}
    (shape,) = truth["shapes"]
    bayplan.redis.hdel("bayplan:nodes", "a")
    bayplan.redis.hset("bayplan:nodes", mapping={"b": '{"cordoned":true}', "ghost": "{}"})
    bayplan.redis.hset("bayplan:shapes", shape, '{"requests":{},"scored":[0,0]}')
    bayplan.start("jobs", f"--listen=127.0.0.1:{port}").until_logged('"records":4')
    assert re.search("^bayplan_drifted_records_total [1-9]", fetch(port, "/metrics")[1], re.MULTILINE)
    eventually(lambda: {name: bayplan.table(name) for name in truth} == truth)
    eventually(lambda: json.loads(bayplan.redis.get("bayplan:audit") or "{}").get("drifted") == 0)


def test_a_lane_outlives_its_worker_its_replica_and_redis(bayplan):
    def until_worked_by(replica):
        def holder():
            return bayplan.redis.get("bayplan:lane:audit") or ""

        eventually(lambda: f"-{replica.pid}-" in holder())
        bayplan.redis.pexpire("bayplan:lane:audit:recent:audit", 1)
        eventually(lambda: (bayplan.redis.get("bayplan:lane:audit:recent:audit") or "none") == holder())

    bayplan.configure(auditSeconds=1)
    first = bayplan.start("jobs")
    until_worked_by(first)
    bayplan.redis.flushall()
    for lane in psutil.Process(first.pid).children():
        lane.kill()
    until_worked_by(first)

    second = bayplan.start("jobs")
    lanes = psutil.Process(first.pid).children()
    first.kill()
    until_worked_by(second)
    assert not any(map(is_running, lanes))


def test_jobs_run_only_functions_of_their_table(bayplan, scratch):
    jobs = bayplan.start("jobs")
    with Redis.from_url(bayplan.redis_url) as redis:
        job = Queue("bayplan-audit", connection=redis, serializer=JSONSerializer).enqueue(
            "os.mkdir", str(scratch / "made")
        )
        eventually(lambda: job.get_status() == "failed")
    assert not (scratch / "made").exists()
    jobs.until_logged("is not one of Bayplan's jobs")


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGINT, signal.SIGKILL])
def test_run_restarts_children_and_leaves_none_behind(api, bayplan, scratch, port, ending):
    api.create(node("only"))
    own_redis = {"BAYPLAN_REDIS_URL": "", "TMPDIR": str(scratch)}
    running = bayplan.start("run", f"--listen=127.0.0.1:{port}", **own_redis)
    eventually(lambda: fetch(port, "/readyz")[0] == 200)
    supervisor = psutil.Process(running.pid)
    first = supervisor.children()
    if ending == signal.SIGTERM:
        for child in first:
            child.kill()
    api.create(pod("p"))
    assert api.node_of("p") == "only"
    eventually(lambda: "bayplan_bound_pods_total 1.0" in fetch(port, "/metrics")[1])
    eventually(lambda: bayplan.command("status", **own_redis).returncode == 0)

    assert len(supervisor.children()) == len(first) == 7  # Redis, five services and the endpoints.
    children = supervisor.children(recursive=True)
    running.signal(ending)
    eventually(lambda: not running.alive and not any(map(is_running, children)))
    assert ending == signal.SIGKILL or (running.stop() == 0 and not list(scratch.glob("bayplan-*")))


def is_running(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_readiness_follows_an_outage_and_liveness_does_not(bayplan, redis_server, port):
    bayplan.start("ingester", f"--listen=127.0.0.1:{port}")
    eventually(lambda: fetch(port, "/readyz")[0] == 200)
    redis_server.kill()
    eventually(lambda: fetch(port, "/readyz")[0] == 503)
    assert fetch(port, "/healthz")[0] == 200
    redis_server.start()
    eventually(lambda: fetch(port, "/readyz")[0] == 200)
