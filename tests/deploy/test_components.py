"""The Redis and autoscaling components on one real API server, with TLS, ACL users and a failover."""

import asyncio
import json
import re

import pytest
from redis.exceptions import ConnectionError, NoPermissionError

from bayplan.model.errors import BayplanError
from bayplan.runtime.first_contact import check_redis
from bayplan.runtime.options import Options
from bayplan.store.connection import connect_blocking
from tests.deploy.replicated import PODS, ReplicatedNamespace, make_certificates
from tests.deploy.test_kubernetes import SERVICES, until_probes_pass
from tests.support.manifests import node, pod, resource
from tests.support.manual import row_names
from tests.support.waiting import eventually

SCOPE = "namespaces/bayplan"


def start_redis(machine, namespace):
    """Replicas are attached by hand, since Sentinel first waits eight seconds for news of a failover."""
    pods = {name: namespace.containers(name) for name in PODS}
    for name, containers in pods.items():
        machine.start(f"{name}-server", containers["server"].command, containers["server"].environment)
    for name in PODS:
        url = namespace.url(name, "6379", "sentinel", "peer-password")
        with connect_blocking(url) as server:
            eventually(lambda server=server: answers(server))
            if name != "redis-0":
                server.replicaof(PODS["redis-0"], namespace.ports["6379"])
    for name, containers in pods.items():
        machine.start(f"{name}-sentinel", containers["sentinel"].command, containers["sentinel"].environment)
    return [container for containers in pods.values() for container in containers.values()]


def answers(server):
    try:
        return server.ping()
    except ConnectionError:
        return False


def the_objects_fit_together(api, namespace):
    selected = namespace.selected
    assert set(namespace.workloads) == {*SERVICES, "redis"}
    assert namespace.workloads["redis"]["replicas"] == len(PODS)
    for name in (*SERVICES, *PODS):  # The namespace admits only restricted pods.
        template = namespace.workloads["redis" if name in PODS else name]["template"]
        labels = template["metadata"]["labels"] | {"statefulset.kubernetes.io/pod-name": name}
        api.create(resource("v1", "Pod", name, "bayplan", labels, spec=template["spec"]))

    services = {
        each["metadata"]["name"]: each["spec"] for each in api.get(f"/api/v1/{SCOPE}/services")["items"]
    }
    assert {name: selected({"matchLabels": each["selector"]}) for name, each in services.items()} == {
        name: {name} for name in PODS
    }
    policy = api.get(f"/apis/networking.k8s.io/v1/{SCOPE}/networkpolicies/redis-ha")["spec"]
    assert (
        selected(policy["podSelector"]) == selected(policy["egress"][0]["to"][0]["podSelector"]) == set(PODS)
    )
    assert selected(policy["ingress"][0]["from"][0]["podSelector"]) == {*SERVICES, *PODS}
    for holder in (*services.values(), policy["ingress"][0], policy["egress"][0]):
        assert {str(each["port"]) for each in holder["ports"]} == namespace.ports.keys()
    assert selected(
        api.get(f"/apis/policy/v1/{SCOPE}/poddisruptionbudgets/redis")["spec"]["selector"]
    ) == set(PODS)

    autoscaler = api.get(f"/apis/autoscaling/v2/{SCOPE}/horizontalpodautoscalers/scheduler")["spec"]
    scaled = api.get(f"/apis/apps/v1/{SCOPE}/deployments/{autoscaler['scaleTargetRef']['name']}")
    applied = json.loads(
        scaled["metadata"]["annotations"]["kubectl.kubernetes.io/last-applied-configuration"]
    )
    assert "replicas" not in applied["spec"]
    assert autoscaler["metrics"][0]["external"]["metric"]["name"] in row_names("monitoring")


def users_have_only_their_rights(writer_url, reader_url):
    for url, commands in {
        writer_url: ["FLUSHALL", "CONFIG SET maxmemory 0", "REPLICAOF NO ONE", "SET other 1", "KEYS *"],
        reader_url: [
            "SET bayplan:audit 1",
            "DEL bayplan:meta",
            "GET other",
            "SCRIPT LOAD return",
            "EVAL return 0",
        ],
    }.items():
        with connect_blocking(url) as client:
            for command in commands:
                with pytest.raises(NoPermissionError):
                    client.execute_command(*command.split())


def mistakes_are_named_and_not_waited_for(namespace, url, scratch):
    strangers = make_certificates(scratch / "strangers")
    for wrong, complaint in {
        url.replace(namespace.passwords["password"], "hunter2"): "invalid username-password pair",
        re.sub(r"//[^@]*@", "//", url): "Authentication required",
        url.replace("/bayplan?", "/other?"): "no master is called 'other'",
        re.sub(r"ssl_ca_certs=[^&]*", f"ssl_ca_certs={strangers}/ca.crt", url): "certificate verify failed",
    }.items():
        with pytest.raises(BayplanError, match=complaint) as raised:
            asyncio.run(check_redis(Options(wrong, redis_wait=600)))
        assert not [each for each in ("hunter2", *namespace.passwords.values()) if each in str(raised.value)]
    direct = namespace.url("redis-0", "6379", "bayplan", "password")
    with connect_blocking(direct.partition("&ssl_certfile")[0]) as without_certificate:
        assert not answers(without_certificate)


def test_scheduling_goes_on_after_the_master_is_lost(plane, api, machine, scratch):
    namespace = ReplicatedNamespace(plane, api, machine, scratch)
    services = {name: namespace.containers(f"{name}-0")["main"] for name in SERVICES}
    (scratch / "jobs-0" / "config" / "config.yaml").write_text("auditSeconds: 1\n")
    machine.start("scheduler", services["scheduler"].command, services["scheduler"].environment)
    the_objects_fit_together(api, namespace)
    api.create(node("only", cpu=2), pod("first"))
    eventually(lambda: "waiting for Redis" in machine.log("scheduler"))
    redis = start_redis(machine, namespace)
    for name in services.keys() - {"scheduler"}:
        machine.start(name, services[name].command, services[name].environment)
    for container in (*redis, *services.values()):
        until_probes_pass(machine, container)
    assert api.node_of("first") == "only"

    writer, reader = (services[name].environment["BAYPLAN_REDIS_URL"] for name in ("binder", "dashboard"))
    with connect_blocking(reader) as client:
        eventually(lambda: client.exists("bayplan:audit"))
        assert "errorstat_NOPERM" not in client.info("errorstats")
        epoch = client.hget("bayplan:meta", "epoch")
        users_have_only_their_rights(writer, reader)
        mistakes_are_named_and_not_waited_for(namespace, writer, scratch)
        for name in ("redis-1", "redis-2"):
            with connect_blocking(namespace.url(name, "26379", "sentinel", "peer-password")) as sentinel:
                eventually(lambda each=sentinel: each.info()["master0"]["sentinels"] == len(PODS))

        machine.kill("redis-0-server")
        machine.kill("redis-0-sentinel")
        api.create(pod("second"), pod("third"))
        assert api.node_of("second") == "only"
        assert "Insufficient cpu" in api.wait_of("third")[1]
        assert client.hget("bayplan:meta", "epoch") not in (epoch, None)
    assert "Insufficient cpu" in machine.output(
        ["bayplan", "explain", "default/third"], {"BAYPLAN_REDIS_URL": reader}
    )
    logs = "".join(map(machine.log, SERVICES))
    assert not [each for each in ("permission", *namespace.passwords.values()) if each in logs]
