"""Judge every state that the pods pass through. It shares no code with Bayplan, and does no I/O.

It knows only what the load uses: `matchLabels`, `NoSchedule` taints, and gangs of equal pods.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from benchmarks.verification import Manifest, allocatable, requests, thousandths

QUEUE = "bayplan.dev/queue"
GANG_SIZE = "bayplan.dev/gang-size"
_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_IN_FLIGHT_SECONDS = 5  # A beneficiary may bind elsewhere or be deleted while the eviction is on its way.


class Pod:
    def __init__(self, manifest: Manifest) -> None:
        metadata, spec, status = manifest["metadata"], manifest["spec"], manifest.get("status", {})
        self.name, self.labels, self.spec = metadata["name"], metadata.get("labels", {}), spec
        self.node, self.nominated = spec.get("nodeName"), status.get("nominatedNodeName")
        self.phase, self.is_leaving = status.get("phase", "Pending"), "deletionTimestamp" in metadata
        self.requests, self.priority = requests(manifest), spec.get("priority", 0)
        self.queue = self.labels.get(QUEUE, "default")
        self.gang_size = int(metadata.get("annotations", {}).get(GANG_SIZE, 0))
        self.owner = next((owner["name"] for owner in metadata.get("ownerReferences", ())), "")
        self.repels = spec.get("affinity", {}).get("podAntiAffinity", {}).get(_REQUIRED, ())
        self.spreads = spec.get("topologySpreadConstraints", ())
        self.is_evicted = any(
            c.get("reason") == "EvictionByEvictionAPI" for c in status.get("conditions", ())
        )
        self.is_seated = bool(self.node) and self.phase not in ("Succeeded", "Failed")
        self.waits = not self.node and not self.is_leaving and self.phase == "Pending"

    def matches(self, selector: Manifest) -> bool:
        return selector["matchLabels"].items() <= self.labels.items()


class Checker:
    """Give it each version of each pod in order. Nodes and queues do not change."""

    def __init__(self, nodes: Sequence[Manifest], queues: Sequence[Manifest]) -> None:
        self.pods: dict[str, Pod] = {}
        self.violations: list[str] = []
        self.seen = Counter[str]()
        self._nodes = {node["metadata"]["name"]: node for node in nodes}
        self._room = {name: allocatable(node) for name, node in self._nodes.items()}
        self._queues = {queue["metadata"]["name"]: queue["spec"] for queue in queues}
        self._nominees: dict[str, tuple[Pod, float]] = {}  # With the time until which each counts.
        self._losses = Counter[str]()  # By controller. Each can skew its spread by one more.

    def observe(self, manifest: Manifest, now: float, *, is_deleted: bool = False) -> None:
        pod = Pod(manifest)
        before = self.pods.pop(pod.name, None)
        self.seen["pod versions"] += 1
        if pod.node and not (before and before.node):
            self.seen["bindings"] += 1
            self.violations += [
                f"{pod.name} on {pod.node}: {fault}" for fault in self._objections(pod, pod.node)
            ]
        if pod.is_evicted and not (before and before.is_evicted):
            self.seen["evictions"] += 1
            if not any(now < end and self._may_evict(each, pod) for each, end in self._nominees.values()):
                self.violations.append(f"{pod.name} on {pod.node} was evicted without a beneficiary")
        if pod.waits and pod.nominated and not is_deleted:
            self._nominees[pod.name] = pod, float("inf")
        elif before and before.waits and before.nominated:
            self._nominees = {name: each for name, each in self._nominees.items() if now < each[1]}
            self._nominees[pod.name] = before, now + _IN_FLIGHT_SECONDS
        if before and before.is_seated and not before.is_leaving and (pod.is_leaving or is_deleted):
            self._losses[pod.owner] += 1
        if not is_deleted:
            self.pods[pod.name] = pod
            self.violations += self._skews(pod) if pod.node and not (before and before.node) else ()

    def unfinished_business(self, reservations: Sequence[Manifest]) -> Iterator[str]:
        """What is wrong if the cluster stays as it is."""
        gangs = defaultdict[str, list[Pod]](list)
        for pod in self.pods.values():
            if pod.gang_size:
                gangs[pod.owner].append(pod)
            elif pod.waits and (node := next(self._places(pod, reservations), None)):
                yield f"{pod.name} waits, but fits on {node}"
            if pod.waits and pod.nominated:
                yield f"{pod.name} waits, although room was made for it on {pod.nominated}"
        for name, members in gangs.items():
            size, waiting = members[0].gang_size, [pod for pod in members if pod.waits]
            running = sum(pod.is_seated for pod in members)
            missing = max(size - running - sum(pod.phase == "Succeeded" for pod in members), 0)
            if running and missing:
                yield f"gang {name} is partly bound: {size - missing} of {size}"
            needed = max(missing, 1)
            if (
                len(waiting) >= needed
                and len(list(self._places(waiting[0], reservations))) >= needed
                and not any(self._broken_limits(waiting[0], needed))
            ):
                yield f"gang {name} waits, but fits"

    def _seated(self) -> Iterator[Pod]:
        return (pod for pod in self.pods.values() if pod.is_seated)

    def _label(self, node: str, key: str) -> Any:
        return self._nodes[node]["metadata"]["labels"].get(key)

    def _free(self, node: str) -> Counter[str]:
        free = self._room[node].copy()
        free.subtract(_total(pod for pod in self._seated() if pod.node == node))
        return free

    def _objections(self, pod: Pod, node: str) -> Iterator[str]:
        free = self._free(node)
        yield from (f"overcommits {name}" for name, amount in pod.requests.items() if amount > free[name])
        if any(self._label(node, key) != value for key, value in pod.spec.get("nodeSelector", {}).items()):
            yield "breaks its node selector"
        tolerated = {each.get("key") for each in pod.spec.get("tolerations", ())}
        if any(taint["key"] not in tolerated for taint in self._nodes[node]["spec"].get("taints", ())):
            yield "does not tolerate a taint"
        for other in self._seated():
            for term, target in (*((t, other) for t in pod.repels), *((t, pod) for t in other.repels)):
                key = term["topologyKey"]
                if target.matches(term["labelSelector"]) and self._label(node, key) == self._label(
                    other.node, key
                ):
                    yield f"breaks anti-affinity with {other.name}"
        yield from self._broken_limits(pod, 1)

    def _lineage(self, queue: str | None) -> Iterator[str]:
        while queue in self._queues:
            yield queue
            queue = self._queues[queue].get("parent")

    def _broken_limits(self, pod: Pod, copies: int) -> Iterator[str]:
        for queue in self._lineage(pod.queue):
            used = _total(other for other in self._seated() if queue in self._lineage(other.queue))
            for name, limit in thousandths(self._queues[queue].get("limit", {})).items():
                if used[name] + copies * pod.requests[name] > limit:
                    yield f"exceeds the {name} limit of queue {queue}"

    def _domain_counts(self, rule: Manifest) -> Counter[str]:
        key = rule["topologyKey"]
        counts = Counter({domain: 0 for node in self._nodes if (domain := self._label(node, key))})
        counted = (pod for pod in self._seated() if pod.matches(rule["labelSelector"]) and not pod.is_leaving)
        counts.update(self._label(pod.node, key) for pod in counted)
        return counts

    def _skews(self, pod: Pod) -> Iterator[str]:
        """Bindings land in any order, so a spread is due only when none of its pods waits."""
        for rule in pod.spreads:
            if not any(other.waits and other.matches(rule["labelSelector"]) for other in self.pods.values()):
                self.seen["complete spreads"] += 1
                counts = self._domain_counts(rule).values()
                if max(counts) - min(counts) > rule["maxSkew"] + self._losses[pod.owner]:
                    yield f"{pod.owner} is spread {sorted(counts)}"

    def _may_evict(self, pod: Pod, victim: Pod) -> bool:
        # A victim with no node is being bound. One elsewhere goes with its gang, or frees quota.
        is_useful = victim.node in (pod.nominated, None) or victim.gang_size or victim.queue in self._queues
        reclaims = pod.queue != victim.queue and "guaranteed" in self._queues.get(pod.queue, {})
        is_vetoed = pod.gang_size and not victim.gang_size and victim.priority >= 0
        return bool(is_useful and (pod.priority > victim.priority or reclaims) and not is_vetoed)

    def _places(self, pod: Pod, reservations: Sequence[Manifest]) -> Iterator[str]:
        """Yield each node as often as the pod fits there."""
        spreads = [(rule, self._domain_counts(rule)) for rule in pod.spreads]
        for node in self._nodes:
            if any(self._objections(pod, node)) or any(
                not (domain := self._label(node, rule["topologyKey"]))
                or counts[domain] + 1 - min(counts.values()) > rule["maxSkew"]
                for rule, counts in spreads
            ):
                continue
            free = self._free(node)
            for each in reservations:
                for _ in range(each.get("status", {}).get("nodes", {}).get(node, 0)):
                    free.subtract(thousandths(each["spec"]["requests"]))
            yield from [node] * min(free[name] // amount for name, amount in pod.requests.items() if amount)


def _total(pods: Iterable[Pod]) -> Counter[str]:
    return sum((pod.requests for pod in pods), Counter())
