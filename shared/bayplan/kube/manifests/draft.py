"""One workload on its way to pods: its controller fills in the template, and each replica is then reduced."""

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from msgspec.structs import replace

from bayplan.kube.kinds import PODS
from bayplan.kube.manifests.admission import admit, with_label_keys
from bayplan.kube.manifests.claims import ephemeral_claims
from bayplan.kube.manifests.fields import FieldError, Fields, within
from bayplan.kube.manifests.records import put, reduce_fields
from bayplan.kube.manifests.surroundings import Surroundings
from bayplan.kube.manifests.validation import check_template
from bayplan.model.changes import Changes
from bayplan.model.devices import DeviceClaim
from bayplan.model.shape import Shape
from bayplan.model.storage import VolumeClaim
from bayplan.model.timestamps import timestamp

MAX_PODS = 150_000  # Of all the files together. Kubernetes supports no more in a cluster.


class Replica(NamedTuple):
    """What sets one pod apart from its template."""

    name: str
    labels: Mapping[str, str] = {}
    spec: Mapping[str, object] = {}
    claims: Mapping[str, VolumeClaim] = {}  # By volume.


class Draft:
    def __init__(self, kind: str, fields: Fields, created: int, around: Surroundings, made: Changes) -> None:
        """`made` receives the pods and what belongs to them."""
        self.kind, self.fields, self.created, self.around, self.made = kind, fields, created, around, made
        self.namespace: str = fields["metadata"]["namespace"]
        self.name: str = fields["metadata"]["name"]
        self.uid = f"planned:{kind}:{self.namespace}:{self.name}:{created}"
        self.existing = 0  # Its pods in the cluster.
        self.notes: list[str] = []
        self.labels: dict[str, str] = {}
        self.spec: Fields = {}
        self._metadata: Fields = {}
        self._path = ""

    def at(self, path: str) -> Fields:
        fields, keys = self.fields, path.split(".") if path else []
        for depth, key in enumerate(keys, 1):
            if not isinstance(inner := fields.get(key), dict):
                raise FieldError(
                    ".".join(keys[:depth]), "is missing" if inner is None else "must be a mapping"
                )
            fields = inner
        return fields

    def take_template(self, path: str) -> None:
        self._path, template = path, self.at(path)
        with within(path):
            check_template(template)
        metadata = template.get("metadata", {})
        self.spec, self.labels = template["spec"], metadata.get("labels", {})
        self._metadata = {key: metadata[key] for key in ("annotations", "ownerReferences") if key in metadata}
        self._metadata |= {"namespace": self.namespace, "creationTimestamp": timestamp(self.created)}

    def own(self, kind: str, name: str) -> None:
        self._metadata["ownerReferences"] = [{"kind": kind, "name": name, "controller": True}]

    def note(self, text: str) -> None:
        self.notes.append(f"{self.kind} {self.namespace}/{self.name} {text}")

    def count_existing(self, owner_kind: str, suffix: str = "") -> None:
        """`suffix` is a pattern for what the names of its pods' owners add to its own."""
        endings = self.around.owners.get((self.namespace, f"{owner_kind}/{self.name}"), {})
        self.existing = sum(pods for ending, pods in endings.items() if re.fullmatch(suffix, ending))

    def expect(self, pods: int, path: str) -> None:
        if len(self.made.pods) + pods > MAX_PODS:
            raise FieldError(path, f"at most {MAX_PODS:,} pods can be planned at once")

    def shape(self) -> Shape:
        shape: Shape = reduce_fields(PODS, {"metadata": {}, "spec": self.spec})[1][1]
        return shape

    def make(self, replicas: Iterable[Replica]) -> list[str]:
        """Admit and reduce the pods, and return their UIDs."""
        replicas = list(replicas)
        with within(self._path):
            admit(self.spec, self.namespace, self.around)
            ephemeral, devices = dict(ephemeral_claims(self.spec, self.around)), self._device_claims()
            uids = [self._make(each, ephemeral, devices) for each in replicas]
        if self.existing:
            self.note(f"is planned in addition to the {self.existing} pod(s) that it has in the cluster")
        if self.spec.get("nodeName"):
            self.note("names its node, so it goes there without being scheduled")
        if self.spec.get("schedulingGates"):
            self.note("has scheduling gates, and waits until they are removed")
        return uids

    def _device_claims(self) -> dict[str, DeviceClaim]:
        claims = {}
        for entry in self.spec.get("resourceClaims", ()):
            if name := entry.get("resourceClaimTemplateName"):
                if claim := self.around.claim_templates.get(f"{self.namespace}/{name}"):
                    claims[entry["name"]] = claim
                else:
                    self.note(f"needs the ResourceClaimTemplate {name}; add it to the files")
        return claims

    def _make(
        self, replica: Replica, ephemeral: dict[str, VolumeClaim], devices: dict[str, DeviceClaim]
    ) -> str:
        name, labels, made = replica.name, {**self.labels, **replica.labels}, self.made
        uid, spec = f"{self.uid}:{name}", with_label_keys({**self.spec, **replica.spec}, labels)
        if replica.claims:
            own = [
                {"name": each, "persistentVolumeClaim": {"claimName": f"{each}-{name}"}}
                for each in replica.claims
            ]
            spec["volumes"] = own + [
                each for each in spec.get("volumes", ()) if each["name"] not in replica.claims
            ]
        for volume, claim in replica.claims.items():
            made.volume_claims[f"{self.namespace}/{volume}-{name}"] = replace(claim, uid=f"{uid}:{volume}")
        for table, claims in (("volume_claims", ephemeral), ("device_claims", devices)):
            for entry, template in claims.items():
                record = replace(template, uid=f"{uid}:{entry}", owner_uid=uid)
                made.table(table)[f"{self.namespace}/{name}-{entry}"] = record
        statuses = [{"name": entry, "resourceClaimName": f"{name}-{entry}"} for entry in devices]
        metadata = self._metadata | {"name": name, "uid": uid, "labels": labels}
        pod = {"metadata": metadata, "spec": spec, "status": {"resourceClaimStatuses": statuses}}
        put(made, PODS, *reduce_fields(PODS, pod))
        return uid
