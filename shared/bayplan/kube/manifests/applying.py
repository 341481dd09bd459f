"""What `kubectl apply` makes of the objects that are not workloads."""

from msgspec.structs import replace

from bayplan.kube.kinds import Kind
from bayplan.kube.manifests.claims import volume_claim
from bayplan.kube.manifests.fields import Fields
from bayplan.kube.manifests.records import put, reduce_fields
from bayplan.kube.manifests.surroundings import Surroundings
from bayplan.model.selectors import unpack_labels
from bayplan.model.timestamps import timestamp

# What matters about these is their state, which applying them again leaves alone.
_STATEFUL = ("volume_claims", "volumes", "device_claims", "budgets", "reservations")


def apply_object(kind: Kind, fields: Fields, around: Surroundings, now: float) -> None:
    metadata, table = fields["metadata"], kind.tables[0]
    metadata["creationTimestamp"] = timestamp(now)
    metadata.pop("deletionTimestamp", None)
    if table not in ("nodes", "managed_nodes"):  # Only these are created with their status.
        fields["status"] = {"phase": "Available"} if table == "volumes" else {}
    if table == "namespaces" and (namespace := around.cluster.namespaces.get(metadata["name"])):
        metadata["labels"] = {**unpack_labels(namespace.labels), **metadata["labels"]}
    key, records = reduce_fields(kind, fields)
    if table == "volume_claims":
        records = (volume_claim(fields, around),)
    elif table == "groups" and (group := around.cluster.groups.get(key)):
        records = (replace(records[0], created=group.created), None)
    if table not in _STATEFUL or key not in around.cluster.records(table):
        put(around.changes, kind, key, records)
