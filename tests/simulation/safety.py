"""The promises that hold at every step, judged from the API server's objects and evictions."""

from collections import Counter

from tests.simulation import manifest_facts as read
from tests.simulation.kernel import ViolationError
from tests.simulation.seating import Seating


class Safety:
    def __init__(self, objects):
        self.counts = Counter()
        self._bereaved = set()  # Gangs that were whole when a user deleted a member.
        self._inherited = set()  # Gangs that were there when the binder changed.
        self._whole = set()
        self._shaken = set()  # Gangs of which a user ever deleted a member.
        self._objects = objects
        self._last_seen = {}  # Every pod there ever was, by UID.
        self._nominees = {}
        self._broken_gangs = set()
        self._spent_budgets = set()  # Those that have never allowed a disruption.

    @property
    def excused_gangs(self):
        """One that was whole keeps its nodes. Once a member is replaced, a new binder assumes that it was."""
        return self._bereaved | (self._inherited & self._shaken)

    def services_start(self):
        """A later budget may not have been seen yet. The API server enforces those, and the counts of all."""
        self._spent_budgets = set(self._objects["poddisruptionbudgets"])

    def changed(self, resource, old, new):
        if (
            resource == "leases"
            and old
            and old["spec"]["leaseTransitions"] != new["spec"]["leaseTransitions"]
        ):
            self._inherited.update(map(read.gang, self._objects["pods"].values()))
        if resource == "poddisruptionbudgets" and new["status"]["disruptionsAllowed"]:
            self._spent_budgets.discard(read.name(new))
        if resource != "pods":
            return
        pod = self._last_seen[read.uid(new or old)] = new or old
        if read.nominated(pod):
            self._nominees[read.uid(pod)] = pod
        if (gang := read.gang(pod)) and (not new or read.is_leaving(new)) and not read.is_leaving(old):
            self._lose_member(
                gang,
                is_evicted=read.condition(pod, "DisruptionTarget").get("reason") == "EvictionByEvictionAPI",
            )
        if read.node_name(pod) and read.condition(pod, "PodScheduled")["status"] != "True":
            raise ViolationError(f"false condition: {read.name(pod)} is bound, and says that it waits")
        if read.node_name(pod) and not read.node_name(old):
            self._check_binding(pod)

    def _bound_members(self, gang):
        members = (pod for pod in self._objects["pods"].values() if read.gang(pod) == gang)
        return [pod for pod in members if read.node_name(pod) and not read.is_leaving(pod)]

    def _lose_member(self, gang, is_evicted):
        if not is_evicted:
            self._shaken.add(gang)
            self._bereaved |= self._whole & {gang}
        if not self._bound_members(gang):
            self._whole.discard(gang)
            self._bereaved.discard(gang)

    def _check_binding(self, pod):
        self.counts["bindings"] += 1
        seating = Seating(self._objects, without=pod)
        objection = seating.objection(pod, seating.nodes[read.node_name(pod)])
        if objection := objection or self._skew(seating, pod) or self._gang_objection(seating, pod):
            raise ViolationError(f"{objection}: {read.name(pod)} was bound to {read.node_name(pod)}")

    def _skew(self, seating, pod):
        """Bindings land in any order and deletions are seen late, so count all that could even it out."""
        for term in pod["spec"].get("topologySpreadConstraints", ()):
            ever = [each for each in self._last_seen.values() if read.matches(term, each)]
            staying = [each for each in (pod, *seating.pods) if not read.is_leaving(each)]
            least = max(seating.spread_counts(term, staying).values()) - term["maxSkew"]
            counts = seating.spread_counts(term, filter(read.node_name, ever))
            if sum(max(least - count, 0) for count in counts.values()) > len(ever) - counts.total():
                return "spread"
        return None

    def _gang_objection(self, seating, pod):
        if not (gang := read.gang(pod)):
            return None
        if not read.annotation(pod, "gang-size") and gang not in self._objects["podgroups"]:
            return "missing group"
        bound = self._bound_members(gang)
        if len(bound) >= read.gang_size(self._objects, pod):
            self._whole.add(gang)
        key = read.annotation(pod, "topology-required")
        if key and len({seating.domain(each, key) for each in bound if not read.has_ended(each)}) > 1:
            return "gang topology"
        return None

    def eviction_sent(self, uid):
        """A request is judged as it leaves, since the world may change before it lands."""
        self.counts["evictions"] += 1
        victim = self._last_seen[uid]
        for name, budget in self._objects["poddisruptionbudgets"].items():
            covers = read.matches({"labelSelector": budget["spec"]["selector"]}, victim)
            if covers and name in self._spent_budgets:
                raise ViolationError(f"eviction against a budget: {read.name(victim)}")
        gang = read.gang(victim)
        # A nominee that was deleted keeps its nomination here: the binder may not have heard yet.
        nominees = [pod for pod in map(self._last_seen.get, self._nominees) if read.nominated(pod)]
        if any(self._gains(pod, victim) for pod in nominees):
            self._broken_gangs.add(gang)
        elif not gang or gang not in self._broken_gangs:
            self._check_rollback(victim)

    def _check_rollback(self, victim):
        """If a member was deleted, the binder may have missed the moment in which the gang was whole."""
        self.counts["evictions that roll back"] += 1
        if gang := read.gang(victim):
            is_short = len(self._bound_members(gang)) < read.gang_size(self._objects, victim)
            if is_short or gang in self._shaken:
                return
        raise ViolationError(f"eviction without a beneficiary: {read.name(victim)}")

    def _gains(self, pod, victim):
        never_preempts = pod["spec"].get("preemptionPolicy") == "Never"
        if never_preempts or (read.is_batch(pod) and not read.is_batch(victim)):
            return False
        own, theirs = (read.queue_path(self._objects, each) for each in (pod, victim))
        # Against an outsider, the guarantee of the parent counts, which is the sum of its children's.
        guarantors = own[:1] if theirs else self._objects["queues"].values()
        reclaims = own and own != theirs and any("guaranteed" in each["spec"] for each in guarantors)
        frees_quota = any("limit" in each["spec"] for each in own if each in theirs)
        is_in_the_way = read.node_name(victim) in (read.nominated(pod), None)  # It may be on its way there.
        outranks = pod["spec"]["priority"] > victim["spec"]["priority"]
        return (is_in_the_way or frees_quota or read.gang(victim)) and (outranks or reclaims)
