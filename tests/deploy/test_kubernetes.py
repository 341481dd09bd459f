"""k8s/ on a real API server."""

import http.client
import re
import shutil
from contextlib import closing
from itertools import product
from pathlib import Path

import pytest
import redis

from bayplan.kube.access import Permission, permissions
from bayplan.kube.client import ApiError
from bayplan.model.config import Config
from tests.deploy.machine import LOOPBACK, localise
from tests.deploy.namespace import Namespace
from tests.support.manifests import node, pod, resource
from tests.support.waiting import eventually

SCHEDULING = ("ingester", "scheduler", "binder", "jobs")
SERVICES = (*SCHEDULING, "dashboard")
RBAC = "/apis/rbac.authorization.k8s.io/v1"
LEASES = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases"


@pytest.fixture
def namespace(plane, api, machine, scratch):
    return Namespace(plane, api, machine, scratch)


def passes(machine, container, probe):
    if "exec" in probe:
        command = [localise(word, container.places) for word in probe["exec"]["command"]]
        return machine.run(command, container.environment).returncode == 0
    ports = {port["name"]: container.places[str(port["containerPort"])] for port in container.spec["ports"]}
    try:
        with closing(http.client.HTTPConnection(LOOPBACK, ports[probe["httpGet"]["port"]])) as connection:
            connection.request("GET", probe["httpGet"]["path"])
            with connection.getresponse() as response:
                return response.status == 200
    except ConnectionError:
        return False


def until_probes_pass(machine, container):
    probes = [container.spec["livenessProbe"], container.spec["readinessProbe"]]
    probes += [container.spec["startupProbe"]] if "startupProbe" in container.spec else []
    eventually(lambda: all(passes(machine, container, probe) for probe in probes))


def start_redis(machine, namespace):
    container = namespace.container("redis")
    machine.start("redis", [*container.command, "--bind", LOOPBACK], container.environment)
    until_probes_pass(machine, container)


def granted(api, account):
    bindings = api.get(f"{RBAC}/clusterrolebindings")["items"] + api.get(f"{RBAC}/rolebindings")["items"]
    found = set()
    for binding in bindings:
        if {"kind": "ServiceAccount", "name": account, "namespace": "bayplan"} in binding.get("subjects", ()):
            scope, role = binding["metadata"].get("namespace", ""), binding["roleRef"]
            roles = f"namespaces/{scope}/roles" if role["kind"] == "Role" else "clusterroles"
            for rule in api.get(f"{RBAC}/{roles}/{role['name']}")["rules"]:
                names = rule.get("resourceNames", [""])
                for verb, group, path, name in product(
                    rule["verbs"], rule["apiGroups"], rule["resources"], names
                ):
                    kind, _, subresource = path.partition("/")
                    found.add(Permission(verb, group, kind, subresource, scope, name))
    return found


def test_the_roles_grant_exactly_what_the_services_ask_for(api, namespace):
    needed = {(name, each) for name in SCHEDULING for each in permissions(name, Config())}
    given = {(name, each) for name in namespace.deployments for each in granted(api, name)}
    assert not needed - given, "the roles lack these"
    assert not given - needed, "the roles grant these without need"


def test_the_overflow_component_adds_what_peers_need(plane, api, machine, namespace, scratch):
    shutil.copytree(Path(__file__).parents[2] / "k8s", scratch / "overlay" / "k8s")
    (scratch / "overlay" / "kustomization.yaml").write_text(
        "resources: [k8s]\ncomponents: [k8s/components/overflow]"
    )
    machine.kubectl(plane.kubeconfig, "apply", "--warnings-as-errors", "-k", str(scratch / "overlay"))
    config = Config(peers=[{"name": "peer", "kubeconfig": "file", "redisUrl": "url"}])
    assert granted(api, "jobs") == set(permissions("jobs", config))


def test_the_pods_are_admitted_as_restricted_and_covered_by_their_policies(api, namespace):
    def admit(spec):
        manifest = resource("v1", "Pod", "trial", "bayplan", spec=spec)
        return api.call("POST", "/api/v1/namespaces/bayplan/pods?dryRun=All", manifest)["spec"]

    selected = namespace.selected
    assert set(namespace.deployments) == {*SERVICES, "redis"}
    for name, deployment in namespace.deployments.items():
        template = deployment["template"]
        admitted = admit(template["spec"])
        assert (admitted["schedulerName"], admitted["priority"]) == ("default-scheduler", 10**9)
        with pytest.raises(ApiError, match='violates PodSecurity "restricted'):
            admit(template["spec"] | {"securityContext": {}})
        api.create(
            resource("v1", "Pod", name, "bayplan", template["metadata"]["labels"], spec=template["spec"])
        )

    for name in SERVICES:
        template = namespace.deployments[name]["template"]
        marks, (container,) = template["metadata"]["annotations"], template["spec"]["containers"]
        # Port forwarding reaches only loopback, and Prometheus anything but.
        on_loopback = f"{LOOPBACK}:{marks['prometheus.io/port']}" in container["args"]
        assert on_loopback == (name == "dashboard") == (marks["prometheus.io/scrape"] == "false")
        assert marks["prometheus.io/port"] == str(container["ports"][0]["containerPort"])

    policy = api.get("/apis/networking.k8s.io/v1/namespaces/bayplan/networkpolicies/redis")["spec"]
    assert selected(policy["podSelector"]) == {"redis"}
    assert [selected(peer["podSelector"]) for peer in policy["ingress"][0]["from"]] == [set(SERVICES)]
    service = api.get("/api/v1/namespaces/bayplan/services/redis")["spec"]
    assert selected({"matchLabels": service["selector"]}) == {"redis"}
    budgets = api.get("/apis/policy/v1/namespaces/bayplan/poddisruptionbudgets")["items"]
    assert [selected(each["spec"]["selector"]) for each in budgets] == [
        {"binder"},
        {"ingester"},
        {"scheduler"},
    ]


def test_the_services_schedule_with_only_their_own_tokens(api, machine, namespace, scratch):
    api.create(node("only"), pod("fits"), pod("huge", cpu=100))
    start_redis(machine, namespace)
    containers = {
        f"{name}-{replica}": namespace.container(name)
        for name in SERVICES
        for replica in range(namespace.deployments[name]["replicas"])
    }
    without_token = {name for name, each in containers.items() if "KUBECONFIG" not in each.environment}
    assert without_token == {"scheduler-0", "scheduler-1", "dashboard-0"}
    for name, container in containers.items():
        machine.start(name, container.command, container.environment)
    for container in containers.values():
        until_probes_pass(machine, container)

    assert api.node_of("fits") == "only"
    assert api.wait_of("huge")[0] == "Unschedulable"
    eventually(lambda: api.events("Scheduled"))
    for name in ("ingester", "binder"):
        eventually(lambda name=name: "standing by" in machine.log(f"{name}-0") + machine.log(f"{name}-1"))

    # The audit is the only use of the jobs account.
    assert api.get("/api/v1/namespaces/bayplan/configmaps/config")["data"].keys() == {"config.yaml"}
    (scratch / "config" / "config.yaml").write_text("auditSeconds: 1\n")
    with redis.Redis.from_url(containers["jobs-0"].environment["BAYPLAN_REDIS_URL"]) as client:
        eventually(lambda: client.exists("bayplan:audit"))
    assert not [name for name in containers if "forbidden" in machine.log(name)]


def test_redis_refuses_a_client_without_the_password(machine, namespace):
    start_redis(machine, namespace)
    with (
        redis.Redis(LOOPBACK, namespace.redis_port, retry=None) as client,
        pytest.raises(redis.AuthenticationError),
    ):
        client.ping()
    with redis.Redis.from_url(namespace.container("binder").environment["BAYPLAN_REDIS_URL"]) as client:
        settings = client.config_get("maxmemory-policy", "save", "appendonly")
    assert settings == {"maxmemory-policy": "noeviction", "save": "", "appendonly": "no"}


def test_a_missing_permission_is_named_in_one_line(api, machine, namespace):
    start_redis(machine, namespace)
    role = f"{RBAC}/clusterroles/bayplan-binder"
    api.patch(
        role, {"rules": [rule for rule in api.get(role)["rules"] if rule["resources"] != ["pods/status"]]}
    )
    binder = namespace.container("binder")
    result = machine.run(binder.command, binder.environment)
    line = "bayplan: missing permission to patch pods/status; k8s/ has the roles\n"
    assert (result.returncode, result.stdout + result.stderr) == (1, line)


def test_lease_renewals_do_not_queue_with_bindings(api, machine, namespace):
    levels = api.get("/apis/flowcontrol.apiserver.k8s.io/v1/prioritylevelconfigurations")["items"]
    names = {level["metadata"]["uid"]: level["metadata"]["name"] for level in levels}
    environment = {"KUBECONFIG": str(namespace.kubeconfig("binder"))}

    def level(verb, path):
        # The server names the level in a header, even when it then refuses the request.
        body = ["-f", "examples/deployment.yaml"]
        trace = machine.run(["kubectl", verb, "-v=8", "--raw", path, *body], environment).stderr
        return names[re.findall(r"(?i)PriorityLevel-UID: ([-\w]+)", trace)[-1]]

    eventually(lambda: level("replace", f"{LEASES}/bayplan-binder") == "leader-election", timeout=15)
    binding = "/api/v1/namespaces/default/pods/any/binding"
    eventually(lambda: level("create", binding) == "workload-high", timeout=15)
