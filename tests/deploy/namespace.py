"""Applies k8s/, and starts its pods as local processes with what a kubelet would give them."""

import base64
import re
import secrets
from typing import NamedTuple

from tests.deploy.machine import LOOPBACK, entrypoint, localise
from tests.support.manifests import resource

CORE = "/api/v1/namespaces/bayplan"


class Container(NamedTuple):
    spec: dict
    command: list[str]
    environment: dict[str, str]
    places: dict[str, object]

    def __repr__(self):
        return "Container(...)"  # A failing test would print the password.


class Namespace:
    def __init__(self, plane, api, machine, directory):
        self._plane, self._api, self._machine, self._directory = plane, api, machine, directory
        machine.kubectl(plane.kubeconfig, "apply", "--warnings-as-errors", "-k", "k8s/")
        api.create(
            resource("v1", "Secret", "redis", "bayplan", stringData={"password": secrets.token_hex(24)})
        )
        deployments = api.get("/apis/apps/v1/namespaces/bayplan/deployments")["items"]
        self.deployments = {each["metadata"]["name"]: each["spec"] for each in deployments}
        self.redis_port = machine.free_port()
        (port,) = api.get(f"{CORE}/services/redis")["spec"]["ports"]
        self._places = {f"redis:{port['port']}": f"{LOOPBACK}:{self.redis_port}", "6379": self.redis_port}

    def kubeconfig(self, account):
        request = {"apiVersion": "authentication.k8s.io/v1", "kind": "TokenRequest", "spec": {}}
        reply = self._api.call("POST", f"{CORE}/serviceaccounts/{account}/token", request)
        return self._plane.kubeconfig_for(reply["status"]["token"], account)

    def selected(self, selector):
        """The names of the pods that match."""
        query = [f"{key}={value}" for key, value in selector.get("matchLabels", {}).items()]
        query += [f"{e['key']}+in+({','.join(e['values'])})" for e in selector.get("matchExpressions", ())]
        found = self._api.get(f"{CORE}/pods?labelSelector={','.join(query)}")["items"]
        return {each["metadata"]["name"] for each in found}

    def container(self, deployment):
        pod = self.deployments[deployment]["template"]["spec"]
        (spec,) = pod["containers"]
        ports = {str(port["containerPort"]): self._machine.free_port() for port in spec["ports"]}
        places = ports | self._places | self._mounts(pod, spec)
        environment = {}

        def expand(text):
            return re.sub(r"\$\((\w+)\)", lambda found: environment[found[1]], localise(text, places))

        for variable in spec["env"]:
            source = variable.get("valueFrom")
            environment[variable["name"]] = self._look_up(source) if source else expand(variable["value"])
        command = [expand(word) for word in spec.get("command", entrypoint()) + spec["args"]]
        account = self._api.get(f"{CORE}/serviceaccounts/{pod['serviceAccountName']}")
        if account.get("automountServiceAccountToken", True):
            environment["KUBECONFIG"] = str(self.kubeconfig(pod["serviceAccountName"]))
        return Container(spec, command, environment, places)

    def _look_up(self, source):
        if secret := source.get("secretKeyRef"):
            data = self._api.get(f"{CORE}/secrets/{secret['name']}")["data"]
            return base64.b64decode(data[secret["key"]]).decode()
        return {"status.podIP": LOOPBACK}[source["fieldRef"]["fieldPath"]]

    def _mounts(self, pod, spec):
        volumes = {volume["name"]: volume for volume in pod.get("volumes", ())}
        places = {}
        for mount in spec.get("volumeMounts", ()):
            if "emptyDir" in volumes[mount["name"]]:
                continue
            assert "subPath" not in mount
            name = volumes[mount["name"]]["configMap"]["name"]
            directory = places[mount["mountPath"]] = self._directory / name
            if not directory.exists():
                directory.mkdir()
                for file, content in self._api.get(f"{CORE}/configmaps/{name}")["data"].items():
                    (directory / file).write_text(content)
        return places
