"""Whether the objects that a Job names exist on a cluster."""

import time
from typing import NamedTuple

from bayplan.jobs.overflow.courier import promptly
from bayplan.kube.client import KubeClient
from bayplan.kube.paths import is_name, namespaced
from bayplan.overflow.job import Fields, Job
from bayplan.overflow.references import CLAIM_TEMPLATE, Reference, references_of

# A row of a table. Even a Secret's metadata can hold its data, as kubectl's last applied configuration.
_ROW = "application/json;as=Table;g=meta.k8s.io;v=v1"
_KEEP_SECONDS = 5


class Findings(NamedTuple):
    refusal: str
    claim_templates: list[Fields]


class Lookups:
    def __init__(self, client: KubeClient, *, is_home: bool) -> None:
        self._client, self._is_home = client, is_home
        self._known: dict[Reference, tuple[int, Fields]] = {}
        self._forget_at = 0.0

    async def check(self, job: Job) -> Findings:
        """At home the pods wait for what is missing, as any do, and Bayplan needs no access to Secrets."""
        return await self._check(_templates_of(job) if self._is_home else references_of(job))

    async def claim_templates(self, job: Job) -> list[Fields]:
        return (await self._check(_templates_of(job))).claim_templates

    async def _check(self, references: list[Reference]) -> Findings:
        if time.monotonic() > self._forget_at:
            self._known, self._forget_at = {}, time.monotonic() + _KEEP_SECONDS
        templates = []
        for reference in references:
            if reference not in self._known:
                self._known[reference] = await promptly(self._get(reference))
            status, fields = self._known[reference]
            if status != 200:
                fault = "is missing" if status == 404 else f"cannot be looked up (status {status})"
                return Findings(f"{reference.kind} {reference.namespace}/{reference.name} {fault}.", [])
            templates += [fields] * (reference.kind == CLAIM_TEMPLATE)
        return Findings("", templates)

    async def _get(self, reference: Reference) -> tuple[int, Fields]:
        kind, namespace, name = reference
        if not is_name(name):  # A volume may name anything.
            return 404, {}
        path = namespaced("", namespace, f"{kind.lower()}s", name)
        if kind == CLAIM_TEMPLATE:
            reply = await self._client.send("GET", f"/apis/resource.k8s.io/v1{path}")
            return reply.status, reply.json() if reply.ok else {}
        return (await self._client.send("GET", f"/api/v1{path}?includeObject=None", accept=_ROW)).status, {}


def _templates_of(job: Job) -> list[Reference]:
    return [each for each in references_of(job) if each.kind == CLAIM_TEMPLATE]
