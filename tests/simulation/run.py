"""One seed: a few seconds of work under faults, and then time to come to rest."""

from collections import Counter

from bayplan.model.config import Config
from tests.differential.dice import Dice
from tests.simulation import manifest_facts as read
from tests.simulation.api_client import ApiClient
from tests.simulation.api_model import ApiModel
from tests.simulation.controllers import Controllers
from tests.simulation.faults import ALL_FAULTS, Faults
from tests.simulation.installation import ROLES, Installation, patched
from tests.simulation.kernel import Kernel, ViolationError
from tests.simulation.network import Network
from tests.simulation.rest import unrest
from tests.simulation.safety import Safety
from tests.simulation.workload import Workload

_PATIENCE_SECONDS = 50  # Under the minute after which every pod is retried, which would hide a lost wake-up.
_QUIET_SECONDS = 1.0


def simulate(seed, *, trace=None, faults=None, sabotage=None):
    """Return counts of what happened, or raise `ViolationError`. A run depends on PYTHONHASHSEED too."""
    kernel, dice = Kernel(trace), Dice(seed)
    if faults is None:  # With only some faults in each run, none drowns out the others.
        faults = [fault for fault in ALL_FAULTS if dice.chance(0.35)]
    with patched(kernel, dice, is_traced=trace is not None) as patch:
        if sabotage:
            sabotage(patch)
        run = _Run(kernel, dice, faults)
        try:
            run.work()
            run.come_to_rest()
        finally:
            for installation in run.installations:
                installation.kill_all()
    return run.safety.counts + run.faults.counts + Counter({"simulated seconds": round(kernel.now)})


def trace_of(seed):
    lines = []
    simulate(seed, trace=lines.append)
    return lines


class _Run:
    def __init__(self, kernel, dice, faults):
        self._kernel, self._dice = kernel, dice
        self._api = api = ApiModel(kernel, dice)
        self._network = Network(kernel, dice, faults)
        self._workload = Workload(kernel, dice, api, Controllers(kernel, dice, api))
        self.safety = Safety(api.objects)
        api.observers += [self._note, self.safety.changed]
        config = Config(
            leaseSeconds=dice.pick(2, 3),
            rollbackSeconds=dice.pick(1, 3),
            holdAfterSeconds=dice.pick(1, 300),
            scoring=dice.pick("leastAllocated", "mostAllocated"),
        )
        self.installations = [
            Installation(kernel, dice, self._network, config, self._api_client, prefix)
            for prefix in (("", "other-") if dice.chance(0.05) else ("",))
        ]
        self.faults = Faults(kernel, dice, api, self.installations, faults)
        kernel.note("FAULT", f"possible: {', '.join(faults)}")

    def work(self):
        dice = self._dice
        self._workload.set_up()
        self.safety.services_start()
        for installation in self.installations:
            for role in ROLES:
                for _ in range(dice.randint(1, 3) if role == "scheduler" else dice.pick(1, 1, 2)):
                    installation.start(role)
        for _ in range(dice.randint(4, 9)):
            self._kernel.run_for(dice.uniform(0, dice.pick(0.1, 1, 2)))
            self._workload.act()
            self.faults.strike_soon(0.3)
        self._kernel.run_for(1)

    def come_to_rest(self):
        kernel = self._kernel
        self._network.heal()
        self.faults.stop()
        kernel.note("FAULT", "no more")
        self._workload.deploy()  # Only services that have recovered can see to it.
        over_at = calm_since = max(kernel.now, self.faults.over_at, self._network.last_landing)
        while kernel.now < calm_since + _QUIET_SECONDS:
            kernel.run_for(0.5)
            if wrong := next(unrest(self._api.objects, self.safety.excused_gangs), None):
                calm_since = max(kernel.now, over_at)
                if kernel.now > over_at + _PATIENCE_SECONDS:
                    raise ViolationError(
                        "; ".join(unrest(self._api.objects, self.safety.excused_gangs)) or wrong
                    )

    def _api_client(self, process):
        return ApiClient(self._kernel, self._network, self._api, process, self._sent)

    def _sent(self, path, body, mishap):
        if "/eviction" in path and "dryRun" not in path:
            self._kernel.note("api", f"is sent {path}")
            self._kernel.after(0, self.safety.eviction_sent, body["deleteOptions"]["preconditions"]["uid"])
            self.faults.strike_soon(0.3)
        elif "/binding" in path:
            self.faults.strike_soon(0.5 if mishap == "late writes" else 0.07)

    def _note(self, resource, old, new):
        if resource == "pods":
            pod = new or old
            state = "gone" if not new else "leaving" if read.is_leaving(pod) else pod["status"]["phase"]
            where = read.node_name(pod) or f"nominated {read.nominated(pod)}"
            self._kernel.note("api", f"pod {read.uid(pod)}: {state}, {where}")
