"""k8s/ with the Redis and autoscaling components. Each Redis pod gets a loopback address of its own."""

import base64
import re
import secrets
import shutil
import subprocess

from bayplan.sandbox.programs import find_program
from tests.deploy.dockerfile import ROOT
from tests.deploy.machine import LOOPBACK, entrypoint, localise
from tests.deploy.namespace import CORE, Container, Namespace
from tests.support.manifests import resource
from tests.support.manual import page

PODS = {f"redis-{index}": f"127.0.0.{11 + index}" for index in range(3)}
OVERLAY = "resources: [k8s]\ncomponents: [k8s/components/redis-ha, k8s/components/autoscaling]\n"


def make_certificates(directory):
    """By the manual's own commands."""
    directory.mkdir()
    (script,) = (
        each for each in re.findall(r"```sh\n(.*?)```", page("redis-ha"), re.DOTALL) if "req -x509" in each
    )
    places = {f"DNS:{pod}.bayplan.svc": f"IP:{host}" for pod, host in PODS.items()}
    script = localise(script, places | {"openssl": find_program("openssl")})
    subprocess.run(["sh", "-ec", script], cwd=directory, check=True, capture_output=True)
    return directory


class ReplicatedNamespace(Namespace):
    def __init__(self, plane, api, machine, directory):
        self._plane, self._api, self._machine, self._directory = plane, api, machine, directory
        shutil.copytree(ROOT / "k8s", directory / "overlay" / "k8s")
        (directory / "overlay" / "kustomization.yaml").write_text(OVERLAY)
        machine.kubectl(plane.kubeconfig, "apply", "--warnings-as-errors", "-k", str(directory / "overlay"))
        self.certificates = make_certificates(directory / "certificates")
        self.passwords = {
            key: secrets.token_hex(24) for key in ("password", "reader-password", "peer-password")
        }
        api.create(
            resource("v1", "Secret", "redis", "bayplan", stringData=self.passwords),
            resource("v1", "Secret", "redis-tls", "bayplan", stringData=self._bundle("server")),
            resource("v1", "Secret", "redis-client-tls", "bayplan", stringData=self._bundle("client")),
        )
        self.workloads = {
            each["metadata"]["name"]: each["spec"]
            for kind in ("deployments", "statefulsets")
            for each in api.get(f"/apis/apps/v1/namespaces/bayplan/{kind}")["items"]
        }
        self.ports = {"6379": machine.free_port(), "26379": machine.free_port()}
        self._places = {f"{pod}.bayplan.svc": host for pod, host in PODS.items()} | self.ports

    def containers(self, pod_name):
        """By container name. The pod is called after its workload, with a dash and a number."""
        pod = self.workloads[pod_name.rpartition("-")[0]]["template"]["spec"]
        root = self._directory / pod_name
        mounts = {each["mountPath"]: root / each["name"] for each in pod["containers"][0]["volumeMounts"]}
        mounts.pop("/tmp", None)
        places = self._places | mounts | {"8080": self._machine.free_port()}
        if pod_name in PODS:
            places |= {"* -::*": PODS[pod_name], LOOPBACK: PODS[pod_name]}
        for volume in pod["volumes"]:
            (root / volume["name"]).mkdir(parents=True, exist_ok=True)
            for file, content in self._files(volume, places).items():
                (root / volume["name"] / file).write_text(content)
        return {spec["name"]: self._container(pod_name, pod, spec, places) for spec in pod["containers"]}

    def _container(self, pod_name, pod, spec, places):
        environment = {}

        def expand(text):
            return localise(re.sub(r"\$\((\w+)\)", lambda found: environment[found[1]], text), places)

        for variable in spec["env"]:
            source = variable.get("valueFrom")
            if source and source.get("fieldRef", {}).get("fieldPath") == "metadata.name":
                environment[variable["name"]] = pod_name
            else:
                environment[variable["name"]] = self._look_up(source) if source else expand(variable["value"])
        if pod_name not in PODS:
            environment["KUBECONFIG"] = str(self.kubeconfig(pod["serviceAccountName"]))
        command = [expand(word) for word in spec.get("command", entrypoint()) + spec["args"]]
        return Container(spec, command, environment, places)

    def _files(self, volume, places):
        if secret := volume.get("secret"):
            data = self._api.get(f"{CORE}/secrets/{secret['secretName']}")["data"]
            return {file: base64.b64decode(content).decode() for file, content in data.items()}
        if config := volume.get("configMap"):
            data = self._api.get(f"{CORE}/configmaps/{config['name']}")["data"]
            return {file: localise(content, places) for file, content in data.items()}
        return {}

    def _bundle(self, holder):
        files = {"ca.crt": "ca.crt", "tls.crt": f"{holder}.crt", "tls.key": f"{holder}.key"}
        return {key: (self.certificates / file).read_text() for key, file in files.items()}

    def url(self, pod, port, user, password):
        """Of one server or Sentinel."""
        files = {"ssl_ca_certs": "ca.crt", "ssl_certfile": "client.crt", "ssl_keyfile": "client.key"}
        query = "&".join(f"{name}={self.certificates / file}" for name, file in files.items())
        return f"rediss://{user}:{self.passwords[password]}@{PODS[pod]}:{self.ports[port]}?{query}"
