"""New claims: those that controllers make for a pod, and the volumes that some get at once."""

from collections.abc import Iterator, Mapping

from msgspec.structs import replace

from bayplan.cluster.volume_pool import suits
from bayplan.kube.manifests.fields import Fields, within
from bayplan.kube.manifests.records import BY_NAME, reduce_fields
from bayplan.kube.manifests.surroundings import Surroundings
from bayplan.kube.storage import OLD_CLASS
from bayplan.model.changes import Changes
from bayplan.model.devices import DeviceClaim
from bayplan.model.selectors import selects
from bayplan.model.storage import StorageClass, Volume, VolumeClaim
from bayplan.rules.volume_binding import NO_PROVISIONER


def volume_claim(fields: Fields, around: Surroundings) -> VolumeClaim:
    """Reduce a new claim or a template for one. An empty class, unlike an absent one, asks for none."""
    fields = {"metadata": {}} | fields | {"status": {}}
    claim: VolumeClaim = reduce_fields(BY_NAME["", "PersistentVolumeClaim"], fields)[1][0]
    if "storageClassName" in fields["spec"] or OLD_CLASS in fields["metadata"].get("annotations", ()):
        return claim
    classes = around.all("storage_classes").items()
    defaults = [(-each.default_since, name) for name, each in classes if each.default_since is not None]
    return replace(claim, storage_class=min(defaults)[1]) if defaults else claim


def device_claim(template: Fields) -> DeviceClaim:
    kind = BY_NAME["resource.k8s.io", "ResourceClaim"]
    claim: DeviceClaim = reduce_fields(kind, {"metadata": {}} | template)[1][0]
    return claim


def ephemeral_claims(spec: Fields, around: Surroundings) -> Iterator[tuple[str, VolumeClaim]]:
    for index, volume in enumerate(spec.get("volumes", ())):
        if "ephemeral" in volume:
            with within(f"spec.volumes[{index}].ephemeral.volumeClaimTemplate"):
                claim = volume_claim(volume["ephemeral"]["volumeClaimTemplate"], around)
            yield volume["name"], claim


def bind_to_volumes(around: Surroundings) -> None:
    """Give each new claim that waits for no pod the volume meant for it, or else the smallest that suits."""
    changes, classes = around.changes, around.all("storage_classes")
    free = {
        name: each for name, each in around.all("volumes").items() if each.available and not each.deleting
    }
    for key, claim in changes.volume_claims.items():
        if not claim or claim.bound:
            continue
        waits = claim.storage_class in classes and classes[claim.storage_class].waits_for_pod
        offers = [
            (not volume.claim, volume.size, name)
            for name, volume in free.items()
            if (volume.claim == key or not (volume.claim or (waits and not claim.volume)))
            and claim.volume in ("", name)
            and _serves(volume, claim)
        ]
        if offers:
            name = min(offers)[2]
            _bind(changes, key, claim, name, free.pop(name))


def provision(changes: Changes, classes: Mapping[str, StorageClass]) -> None:
    """Where a provisioner will put a volume is unknown, so it is taken to reach all that its class allows."""
    for key, claim in changes.volume_claims.items():
        if not claim or claim.volume or not (found := classes.get(claim.storage_class)):
            continue
        if not found.waits_for_pod and found.provisioner not in NO_PROVISIONER:
            volume = Volume(claim.storage_class, claim.size, claim.access, node_terms=found.node_terms)
            name = f"pvc-{claim.uid}"
            _bind(changes, key, claim, name, replace(volume, driver=found.driver, handle=name))


def _serves(volume: Volume, claim: VolumeClaim) -> bool:
    return (
        volume.storage_class == claim.storage_class
        and volume.size >= claim.size
        and suits(volume.access, claim.access)
        and selects(claim.selector, volume.labels)
    )


def _bind(changes: Changes, key: str, claim: VolumeClaim, name: str, volume: Volume) -> None:
    changes.volume_claims[key] = replace(claim, volume=name, bound=True)
    changes.volumes[name] = replace(volume, claim=key, claim_uid=claim.uid, available=False)
