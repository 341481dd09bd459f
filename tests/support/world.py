"""The real reducers, ledger, planners and recheck, wired together without I/O.

Objects go in as manifests. Every entry passes through JSON, as it would through Redis.
"""

import copy
import itertools
from datetime import UTC, datetime

import msgspec

from bayplan.cluster.columns import ALL
from bayplan.cluster.state import Cluster
from bayplan.ingester.ledger import Ledger
from bayplan.kube.kinds import KINDS
from bayplan.kube.machines.marks import MICRO_TOPOLOGY, micro_topology
from bayplan.model.changes import CURRENT, Changes
from bayplan.model.decisions import Control, Policy
from bayplan.model.facts import Sync
from bayplan.planning.bookkeeper import Bookkeeper
from bayplan.planning.fit import Fits
from bayplan.planning.machine_views import numa_shares
from bayplan.planning.planner import Planner
from bayplan.planning.recheck import recheck
from bayplan.planning.successors import departures
from bayplan.planning.upkeep import keep_up
from bayplan.store.writer import encode
from tests.support.manifests import plural

NOW = 1_800_000_000


def timestamp(seconds):
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def kind_of(manifest):
    wanted = (manifest["apiVersion"].rpartition("/")[0], plural(manifest["kind"]))
    return next(kind for kind in KINDS if (kind.group, kind.resource) == wanted)


def through_json(changes):
    return msgspec.json.decode(encode(changes), type=Changes)


class World:
    """A pod's UID is its name unless it has one, and pods are a second apart in the order of creation."""

    def __init__(self, *manifests, workers=1, **policy):
        self.now = NOW
        self.cluster = Cluster()  # The binder's.
        self.fits = Fits(self.cluster)
        self.bookkeeper = Bookkeeper(self.fits)
        self.planners = [Planner(Cluster(), f"w{index}") for index in range(workers)]
        self.log, self.objects, self.waits, self.refusals = [], {}, {}, []
        self._positions = [0] * workers
        self._ledger = Ledger(Changes())
        self._ages = itertools.count(NOW - 10**6)
        self._append(Changes(sync={CURRENT: Sync(0)}))
        self.configure(**policy)
        self.put(*manifests)

    def configure(self, **policy):
        roster = tuple(f"w{index}" for index in range(len(self.planners)))
        self.decide("control", CURRENT, Control("binder", workers=roster, policy=Policy(**policy)))
        self._expire_loads()

    def put(self, *manifests):
        for manifest in map(copy.deepcopy, manifests):
            metadata = manifest["metadata"]
            metadata.setdefault("uid", metadata["name"])
            metadata.setdefault("creationTimestamp", timestamp(next(self._ages)))
            self.objects[manifest["kind"], metadata["uid"]] = manifest
            self._ledger.put(kind_of(manifest), *kind_of(manifest).reduce(encode(manifest)))
        self._append(self._ledger.take_batch())

    def arrive(self, *manifests):
        """Create objects at this moment, and let the workers see to them."""
        created = {"creationTimestamp": timestamp(self.now)}
        self.put(*(manifest | {"metadata": manifest["metadata"] | created} for manifest in manifests))
        return self.settle()

    def delete(self, kind, *uids):
        for uid in uids:
            manifest = self.objects.pop((kind, uid))
            self._ledger.put(
                kind_of(manifest), kind_of(manifest).key(encode(manifest)), kind_of(manifest).nothing
            )
        self._append(self._ledger.take_batch())

    def decide(self, table, key, record):
        self._append(Changes(**{table: {key: record}}))

    def catch_up(self, worker):
        for changes in self.log[self._positions[worker] :]:
            self.planners[worker].apply(through_json(changes))
        self._positions[worker] = len(self.log)

    def forget_log(self):
        """Keep a long run's memory flat."""
        for worker in range(len(self.planners)):
            self.catch_up(worker)
        self.log, self._positions = [], [0] * len(self.planners)

    def plan(self, worker):
        """Catch one worker up and return its next cycle."""
        self.catch_up(worker)
        return self.planners[worker].cycle(self.now)

    def judge(self, cycle):
        if cycle.placements and (first := self.cluster.plannable(cycle.placements[0].uid)):
            self.bookkeeper.book_before(first, self.now, self.decide)
        outcome = recheck(self.fits, cycle.placements, self.now, self.decide)
        self.refusals += filter(None, [outcome.refusal])
        self.waits |= {uid: report.wait for report in cycle.reports for uid in report.uids}
        return outcome

    def settle(self):
        """Let all workers plan at the same position, again and again, until none has anything to say."""
        for _ in range(10_000):
            cycles = [self.plan(worker) for worker in range(len(self.planners))]
            if not any(cycle.placements or cycle.reports or cycle.unfinished for cycle in cycles):
                return self
            for cycle in reversed(cycles):
                self.judge(cycle)
        raise AssertionError("the workers never come to rest")

    def bind_assumed(self):
        """Bind and start the assumed pods."""
        for uid, assumption in list(self.cluster.assumed.items()):
            if manifest := self.objects.get(("Pod", uid)):
                spec = manifest["spec"] | {"nodeName": assumption.node}
                if assumption.numa:
                    shares = numa_shares(self.cluster, self.cluster.pods[uid], assumption)
                    manifest["metadata"]["annotations"][MICRO_TOPOLOGY] = micro_topology(shares)
                self.put(
                    manifest
                    | {"spec": spec, "status": {"phase": "Running", "startTime": timestamp(self.now)}}
                )
            self.decide("assumed", uid, None)
        return self

    def finish(self, *uids, phase="Succeeded"):
        state = {"terminated": {"finishedAt": timestamp(self.now)}}
        status = {"phase": phase, "containerStatuses": [{"name": "main", "state": state}]}
        self.put(*(self.objects["Pod", uid] | {"status": status} for uid in uids))
        return self

    def advance(self, seconds):
        self.now += seconds
        self._expire_loads()
        keep_up(self.cluster, self.now, self.decide)
        self.bookkeeper.keep_up(self.now, self.decide)
        return self.settle()

    def finish_evictions(self):
        """Remove the victims, and return them."""
        victims = sorted(self.cluster.evictions)
        self.delete("Pod", *(uid for uid in victims if ("Pod", uid) in self.objects))
        for uid in victims:
            self.decide("evictions", uid, None)
        return victims

    @property
    def placed(self):
        """The node of each assumed pod."""
        return {uid: assumption.node for uid, assumption in self.cluster.assumed.items()}

    def on_nodes(self, prefix=""):
        """The node of each bound or assumed pod."""
        placed, pods = self.placed, self.cluster.pods
        nodes = {uid: pod.node or placed.get(uid) for uid, pod in pods.items() if uid.startswith(prefix)}
        return {uid: name for uid, name in nodes.items() if name}

    def feasible(self, manifest):
        """The names of the nodes that would take this pod. One row at a time must agree with all at once."""
        fit, nodes = self._fit(manifest), self.cluster.nodes
        allowed = {name for name in nodes.records if fit.allows(ALL)[nodes.rows[name]]}
        assert allowed == {name for name in nodes.records if not fit.objection(nodes.rows[name])}
        return allowed

    def why_not(self, manifest):
        return self._fit(manifest).diagnose().wait.message

    def _fit(self, manifest):
        self.put(manifest)
        metadata = manifest["metadata"]
        return self.fits.of(self.cluster.pods[metadata.get("uid", metadata["name"])])

    def _expire_loads(self):
        self._ledger.expire_loads(self.now, are_wanted=self.cluster.control.policy.load_aware)
        if batch := self._ledger.take_batch():
            self._append(batch)

    def _append(self, changes):
        self.log.append(changes)
        rooms = departures(self.cluster, changes, self.now)
        self.cluster.apply(through_json(changes))
        self.bookkeeper.follow(changes, rooms, self.now, self.decide)
