"""The Compose files as Compose resolves them, with each container run as a local process."""

import json
import secrets
from contextlib import closing
from graphlib import TopologicalSorter

import pytest

from tests.deploy.dockerfile import stages
from tests.deploy.machine import LOOPBACK, localise
from tests.support.api import Api
from tests.support.manifests import nodes
from tests.support.waiting import eventually

CONFIG = ["docker-compose", "--env-file", "/dev/null", "-f", "docker-compose.yml"]
OWN_CLUSTER = ["-f", "docker-compose.cluster.yml"]
SERVICES = {"redis", "ingester", "scheduler", "binder", "jobs", "dashboard"}


def resolve(machine, *files, **variables):
    return json.loads(machine.output([*CONFIG, *files, "config", "--format", "json"], variables))["services"]


def own_cluster_variables(kubeconfig):
    return {
        "BAYPLAN_KUBECONFIG": str(kubeconfig),
        "BAYPLAN_USER": "1000:1000",
        "BAYPLAN_REDIS_PASSWORD": secrets.token_hex(24),
    }


def up(machine, services, directory):
    """Start each service once those it depends on are healthy. Return every container's environment."""
    redis_port = machine.free_port()
    network = {"0.0.0.0": LOOPBACK, "redis:6379": f"{LOOPBACK}:{redis_port}", "6379": redis_port}
    network["6443"] = machine.free_port()
    checks, environments = {name: [] for name in services}, {}

    def until_healthy(name):
        eventually(lambda: all(machine.run(*check).returncode == 0 for check in checks[name]), interval=0.3)

    needs = {name: service.get("depends_on", {}) for name, service in services.items()}
    for name in TopologicalSorter(needs).static_order():
        service = services[name]
        for dependency in needs[name]:
            until_healthy(dependency)
        mounts = {
            volume["target"]: directory / volume["source"] if volume["type"] == "volume" else volume["source"]
            for volume in service.get("volumes", ())
        }
        target = service.get("build", {}).get("target", "scheduler")
        command = [*(stages()[target].entrypoint if "build" in service else ()), *service["command"]]
        if "--host" in command:
            assert command[command.index("--host") + 1] == name  # The name that other containers resolve.
            command[command.index("--host") + 1] = LOOPBACK
        for replica in range(service.get("deploy", {}).get("replicas", 1)):
            places = network | mounts | {"8080": machine.free_port(), "/tmp": directory}
            environment = {
                key: localise(text, places) for key, text in service.get("environment", {}).items()
            }
            machine.start(f"{name}-{replica}", [localise(word, places) for word in command], environment)
            check = [localise(word, places) for word in service["healthcheck"]["test"][1:]]
            checks[name].append((check, environment))
            environments[name] = environment
    for name in services:
        until_healthy(name)
    return environments


def assert_the_example_runs(machine, kubeconfig, environment):
    machine.kubectl(kubeconfig, "apply", "-f", "examples/deployment.yaml")
    with closing(Api(kubeconfig)) as api:
        eventually(lambda: [pod["status"]["phase"] for pod in api.pods("web").values()] == ["Running"] * 6)
    eventually(lambda: len(roster(machine, environment)) == 2)


def roster(machine, environment):
    return json.loads(machine.output(["bayplan", "status", "-o", "json"], environment))["workers"]


def test_the_example_runs_on_the_sandbox(machine, scratch):
    services = resolve(machine)
    assert set(services) == {*SERVICES, "sandbox"}
    environments = up(machine, services, scratch)
    assert_the_example_runs(machine, environments["sandbox"]["KUBECONFIG"], environments["binder"])


@pytest.mark.controllers
def test_the_example_runs_on_ones_own_cluster(plane, api, machine, scratch):
    api.create(*nodes(3))
    services = resolve(machine, *OWN_CLUSTER, **own_cluster_variables(plane.kubeconfig))
    assert set(services) == SERVICES
    environments = up(machine, services, scratch)
    assert_the_example_runs(machine, plane.kubeconfig, environments["binder"])
    port = environments["binder"]["BAYPLAN_REDIS_URL"].rpartition(":")[2]
    assert "NOAUTH" in machine.output(["redis-cli", "-p", port, "ping"])


def test_only_the_sandbox_and_the_dashboard_publish_ports_and_only_on_loopback(machine, scratch):
    def published(services):
        return [(name, port["host_ip"]) for name, each in services.items() for port in each.get("ports", ())]

    assert published(resolve(machine)) == [("dashboard", LOOPBACK), ("sandbox", LOOPBACK)]
    services = resolve(machine, *OWN_CLUSTER, **own_cluster_variables(scratch / "kubeconfig"))
    assert published(services) == [("dashboard", LOOPBACK)]
    assert [volume["target"] for volume in services["dashboard"]["volumes"]] == ["/etc/bayplan"]


@pytest.mark.parametrize("missing", ["BAYPLAN_KUBECONFIG", "BAYPLAN_USER", "BAYPLAN_REDIS_PASSWORD"])
def test_ones_own_cluster_has_no_defaults(machine, scratch, missing):
    variables = own_cluster_variables(scratch / "kubeconfig") | {missing: ""}
    result = machine.run([*CONFIG, *OWN_CLUSTER, "config", "--quiet"], variables)
    assert result.returncode != 0
    assert missing in result.stderr
