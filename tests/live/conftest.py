import pytest
from aiohttp import web

from bayplan.model.errors import BayplanError
from tests.support.api import path_of
from tests.support.manifests import resource
from tests.support.proxy import proxy
from tests.support.waiting import eventually


class WatchGate:
    """A proxy to the real API server that can hold back a pod's watch events. Lists stay true."""

    def __init__(self, client):
        self._client = client
        self._hidden = set()

    def hide(self, name):
        self._hidden.add(f'"name":"{name}"'.encode())

    async def forward(self, request):
        if "watch" not in request.query:
            body = await request.json() if request.can_read_body else None
            reply = await self._client.send(request.method, request.raw_path, body)
            return web.Response(status=reply.status, body=reply.body)
        response = web.StreamResponse()
        await response.prepare(request)
        partial = b""
        try:
            async with self._client.stream(request.raw_path, silence=300) as chunks:
                async for chunk in chunks:
                    *lines, partial = (partial + chunk).split(b"\n")
                    for line in lines:
                        if not any(name in line for name in self._hidden):
                            await response.write(line + b"\n")
        except BayplanError:
            pass
        return response


@pytest.fixture
def watch_gate(api, scratch):
    gate = WatchGate(api.client)
    gate.kubeconfig = scratch / "gate.kubeconfig"
    with proxy(api, gate.forward, gate.kubeconfig):
        yield gate


@pytest.fixture
def refuse(api):
    """Have an admission policy refuse one pod's subresource. Returns the object whose deletion lifts it."""

    def install(subresource, pod, body, allow="true"):
        name, version = pod["metadata"]["name"], "admissionregistration.k8s.io/v1"
        rule = {
            "apiGroups": ["*"],
            "apiVersions": ["*"],
            "operations": ["CREATE"],
            "resources": [subresource],
        }
        validation = {"expression": f"request.name != '{name}' && ({allow})", "message": "not this one"}
        policy = {"matchConstraints": {"resourceRules": [rule]}, "validations": [validation]}
        in_force = resource(
            version,
            "ValidatingAdmissionPolicyBinding",
            name,
            spec={"policyName": name, "validationActions": ["Deny"]},
        )
        api.create(resource(version, "ValidatingAdmissionPolicy", name, spec=policy), in_force)
        path = f"{path_of(pod)}/{subresource.partition('/')[2]}?dryRun=All"
        rehearsal = {"metadata": {"name": name}, **body}
        eventually(lambda: "not this one" in api.run(api.client.send("POST", path, rehearsal)).message)
        return in_force

    return install
