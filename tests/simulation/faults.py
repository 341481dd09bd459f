"""The faults that strike processes and servers. Those of single messages are the network's."""

from collections import Counter

ON_MESSAGES = (
    "delays",
    "lost Redis replies",
    "lost requests",
    "lost replies",
    "late writes",
    "throttling",
    "refusals",
)
STRIKES = (
    "kill",
    "pause",
    "stop",
    "flush",
    "blackout",
    "failover",
    "API outage",
    "stalled watch",
    "expired watches",
)
ALL_FAULTS = ON_MESSAGES + STRIKES


class Faults:
    def __init__(self, kernel, dice, api, installations, enabled):
        self.counts = Counter()
        self.over_at = 0.0
        self._kernel = kernel
        self._dice = dice
        self._api = api
        self._installations = installations
        self._enabled = [fault for fault in STRIKES if fault in enabled]
        self._left = dice.randint(2, 6)

    def stop(self):
        self._left = 0

    def strike_soon(self, odds):
        """Called when something begins, since a fault in an idle moment shows little."""
        if self._dice.chance(odds):
            self._kernel.after(self._dice.uniform(0, self._dice.pick(0.005, 0.05, 0.5)), self._strike)

    def _strike(self):
        if not (self._enabled and self._left):
            return
        self._left -= 1
        dice, api, now = self._dice, self._api, self._kernel.now
        fault, installation = dice.choice(self._enabled), dice.choice(self._installations)
        role, seconds = (
            dice.pick("ingester", "scheduler", "binder", "binder"),
            dice.uniform(0, dice.pick(1, 5)),
        )
        self.counts[fault] += 1
        self.over_at = max(self.over_at, now + seconds)
        self._kernel.note("FAULT", f"{fault} ({seconds:.2f} s)")
        if fault in ("flush", "blackout"):
            installation.redis.flush()
        if fault in ("kill", "pause", "stop", "blackout"):
            self._hit(installation, "binder" if fault == "blackout" else role, fault, seconds)
        elif fault == "failover":
            installation.redis.fail_over(seconds * 0.1, seconds * 0.3)
        elif fault == "API outage":
            api.down_until = now + seconds
        elif fault == "stalled watch":
            api.stalled_until[dice.pick("pods", "pods", *api.history)] = now + seconds
        elif fault == "expired watches":
            api.expire_watches()

    def _hit(self, installation, role, fault, seconds):
        if not (alive := installation.alive(role)):
            return
        process = self._dice.pick(alive[0], self._dice.choice(alive))  # The oldest usually leads.
        self._kernel.note(process.name, "is hit")
        if fault == "pause":
            process.pause(seconds)
        else:
            process.terminate() if fault == "stop" else process.kill()
            self._kernel.after(seconds * 0.3, installation.start, role)
