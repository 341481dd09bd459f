"""Volume binding: bound claims tie a pod to their volumes' nodes, and waiting ones need a volume there.

A waiting claim takes the smallest matching volume, else has one provisioned. The choice is part of the
pod's assumption, so no other claim is offered that volume.
"""

from collections.abc import Callable, Iterator
from itertools import takewhile
from typing import Any

from bayplan.cluster.columns import Ints, Mask
from bayplan.cluster.news import Change
from bayplan.cluster.state import Cluster
from bayplan.cluster.volume_pool import suits
from bayplan.model.facts import ClaimReference, Pod
from bayplan.model.limits import excess, selector_counts
from bayplan.model.shape import Shape
from bayplan.model.storage import Volume, VolumeClaim
from bayplan.rules.base import Check, RefusedError, Rule
from bayplan.rules.node_affinity import nodes_matching

NO_PROVISIONER = ("", "kubernetes.io/no-provisioner")
_NO_VOLUME = "node(s) unavailable due to one or more pvc(s) bound to non-existent pv(s)"


def _refused(message: str) -> RefusedError:
    return RefusedError(message, Change.STORAGE)


def _claim(cluster: Cluster, pod: Pod, reference: ClaimReference) -> VolumeClaim:
    name, key = reference.name, f"{pod.namespace}/{reference.name}"
    if not (claim := cluster.storage.volume_claims.get(key)):
        raise _refused(
            f'waiting for ephemeral volume controller to create the persistentvolumeclaim "{name}"'
        )
    if claim.lost:
        raise _refused(
            f'persistentvolumeclaim "{name}" bound to non-existent persistentvolume "{claim.volume}"'
        )
    if claim.deleting:
        raise _refused(f'persistentvolumeclaim "{name}" is being deleted')
    if reference.made_for and claim.owner_uid != reference.made_for:
        raise _refused(f"PVC {key} was not created for pod {pod.full_name} (pod is not owner)")
    return claim


def _checks(cluster: Cluster, pod: Pod, _: Shape) -> Iterator[Check]:
    if not pod.volumes:
        return
    storage = cluster.storage
    claims = {f"{pod.namespace}/{each.name}": _claim(cluster, pod, each) for each in pod.volumes}
    waiting = {key: claim for key, claim in claims.items() if not claim.bound}
    for claim in waiting.values():
        storage_class = storage.storage_classes.get(claim.storage_class)
        if claim.volume or not (storage_class and storage_class.waits_for_pod):
            raise _refused("pod has unbound immediate PersistentVolumeClaims")
    yield from _bound_checks(cluster, [claim.volume for claim in claims.values() if claim.bound])
    if waiting:
        counts = selector_counts(claim.selector for claim in waiting.values())
        if too_much := excess({"unbound volume claims": len(waiting), **counts}):
            raise RefusedError(f"Bayplan cannot evaluate {too_much}", Change.STORAGE, "UnsupportedConstraint")
        yield from _Search(cluster, waiting).checks()


def _bound_checks(cluster: Cluster, names: list[str]) -> Iterator[Check]:
    """A node reports only the first volume that it cannot use."""
    volumes = cluster.storage.volumes
    found = list(takewhile(volumes.__contains__, names))
    near = cluster.nodes.present
    for name in found:
        near = near & nodes_matching(cluster, volumes[name].node_terms)
    yield Check("node(s) didn't match PersistentVolume's node affinity", near.__getitem__, Change.STORAGE)
    if found != names:
        yield Check(_NO_VOLUME, (~near).__getitem__, Change.STORAGE, also=True)


class _Search:
    """Finds each waiting claim's volume on all nodes at once."""

    def __init__(self, cluster: Cluster, claims: dict[str, VolumeClaim]) -> None:
        self._cluster = cluster
        self._storage = cluster.storage
        self._choices: dict[str, Callable[[int], str]] = {}  # By row: a volume's name, or "" to provision.
        self._chosen: dict[str, list[Ints]] = {}
        self._found = cluster.nodes.present.copy()
        self._roomy = cluster.nodes.present.copy()
        unmatched: dict[str, Mask] = {}
        for key, claim in claims.items():
            promised = [node for volume, node in self._storage.promises.of(key) if not volume]
            if selected := [claim.selected_node] if claim.selected_node else promised[:1]:
                self._found &= cluster.nodes.named(selected)
                self._choices[key], unmatched[key] = lambda _: "", cluster.nodes.present
        for key in sorted((key for key in claims if key not in unmatched), key=lambda key: claims[key].size):
            unmatched[key] = ~self._match(key, claims[key])
        for key, rows in unmatched.items():
            self._provision(claims[key], rows)

    def checks(self) -> Iterator[Check]:
        def reserve(row: int) -> dict[str, Any]:
            return {"volumes": tuple((key, choose(row)) for key, choose in self._choices.items())}

        reason = "node(s) didn't find available persistent volumes to bind"
        yield Check(reason, self._found.__getitem__, Change.STORAGE, also=True, reserve=reserve)
        yield Check(
            "node(s) did not have enough free storage", self._roomy.__getitem__, Change.STORAGE, also=True
        )

    def _match(self, key: str, claim: VolumeClaim) -> Mask:
        """Return the rows on which an existing volume serves the claim."""
        storage = self._storage
        meant = [*storage.reserved.of(key), *(volume for volume, _ in storage.promises.of(key))]
        if own := [name for name in meant if _still_serves(storage.volumes.get(name), key, claim)]:
            near = nodes_matching(self._cluster, storage.volumes[own[0]].node_terms)
            self._choices[key] = lambda row: own[0] if near[row] else ""
            return near
        pool, earlier = storage.pool(claim.storage_class), self._chosen.setdefault(claim.storage_class, [])
        best = pool.best(claim, storage.promised, earlier)
        earlier.append(best)
        self._choices[key] = lambda row: pool.names[best[row]] if best[row] != pool.none else ""
        matched: Mask = best != pool.none
        return matched

    def _provision(self, claim: VolumeClaim, rows: Mask) -> None:
        """A node reports only the first claim that cannot be provisioned on it."""
        storage_class = self._storage.storage_classes[claim.storage_class]
        rows = rows & self._found & self._roomy
        if storage_class.provisioner in NO_PROVISIONER:
            self._found &= ~rows
            return
        if terms := storage_class.node_terms:
            self._found &= ~rows | nodes_matching(self._cluster, terms)
        driver = self._storage.storage_drivers.get(storage_class.provisioner)
        if driver and driver.reports_capacity and claim.size:
            self._roomy &= ~(rows & self._found) | (self._storage.largest(claim.storage_class) >= claim.size)


def _still_serves(volume: Volume | None, key: str, claim: VolumeClaim) -> bool:
    """For a volume that is meant for this claim already, labels and access modes do not matter."""
    return (
        volume is not None
        and volume.claim in ("", key)
        and volume.claim_uid in ("", claim.uid)
        and volume.storage_class == claim.storage_class
        and volume.size >= claim.size
        and suits(volume.access, claim.access)
        and not volume.deleting
    )


RULE = Rule(pod_checks=_checks)
