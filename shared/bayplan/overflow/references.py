"""The objects that a Job's pods name and cannot start without, where the cluster state does not show them."""

from collections.abc import Iterator
from typing import NamedTuple

from bayplan.overflow.job import Fields, Job

CLAIM_TEMPLATE = "ResourceClaimTemplate"
_KINDS = {
    **dict.fromkeys(("secret", "secretRef", "secretKeyRef", "nodePublishSecretRef"), "Secret"),
    **dict.fromkeys(("configMap", "configMapRef", "configMapKeyRef"), "ConfigMap"),
}


class Reference(NamedTuple):
    kind: str
    namespace: str
    name: str


def references_of(job: Job) -> list[Reference]:
    spec = job.spec["template"]["spec"]
    named = [
        ("ServiceAccount", spec.get("serviceAccountName") or "default"),
        *(("Secret", each.get("name")) for each in spec.get("imagePullSecrets", ())),
        *((CLAIM_TEMPLATE, each.get("resourceClaimTemplateName")) for each in spec.get("resourceClaims", ())),
        *_named_in(spec),
    ]
    return [Reference(kind, job.namespace, name) for kind, name in dict.fromkeys(named) if name]


def _named_in(fields: Fields) -> Iterator[tuple[str, str | None]]:
    """Volumes of every type, projections and variables spell their references in the same few ways."""
    if "shareName" in fields:  # Except an Azure file share.
        yield "Secret", fields.get("secretName")
    for key, value in fields.items():
        for part in value if isinstance(value, list) else [value]:
            if not isinstance(part, dict):
                continue
            if key not in _KINDS:
                yield from _named_in(part)
            elif not part.get("optional"):
                yield _KINDS[key], part.get("name") or part.get("secretName")
