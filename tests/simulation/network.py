"""How long messages take, and which of them go wrong."""

_REDIS_WRITES = {"append", "xadd", "begin_epoch", "hincrby", "xtrim"}
_LATEST = 4.9  # The API server gives up on a write after the 5 s that it carries.


class Network:
    def __init__(self, kernel, dice, faults):
        self.last_landing = 0.0
        self._kernel = kernel
        self._dice = dice
        self._usual = dice.pick(0.002, 0.01, 0.03)
        self._slow = dice.pick(0.005, 0.03) if "delays" in faults else 0
        self._redis_loss = dice.pick(0.01, 0.04) if "lost Redis replies" in faults else 0
        self._mishaps = {
            mishap: dice.pick(0.04, 0.1, 0.2)
            for mishap in ("lost requests", "lost replies", "late writes", "throttling")
            if mishap in faults
        }
        self._page_seconds = dice.pick(0, 0.3) if "delays" in faults else 0
        self._refusal_odds = 0.15 if "refusals" in faults else 0
        self._refused = {}

    def heal(self):
        self._slow = self._redis_loss = self._refusal_odds = 0
        self._mishaps, self._refused = {}, {}

    def page_delay(self):
        return self._page_seconds * self._dice.random()

    def latency(self):
        return self._usual * self._dice.random() + self.reply_delay()

    def reply_delay(self):
        return self._dice.expovariate(3) % 2 if self._slow and self._dice.random() < self._slow else 0

    def lateness(self):
        seconds = self._dice.uniform(0, self._dice.pick(0.1, 2, _LATEST))
        self.last_landing = max(self.last_landing, self._kernel.now + seconds)
        return seconds

    def breaks_redis_call(self, command):
        return command in _REDIS_WRITES and self._dice.chance(self._redis_loss)

    def mishap(self, path):
        """Return what happens to one request to the API server, if anything."""
        # As under an admission policy, a pod that was refused once is refused again.
        is_about_a_pod = path.endswith(("/binding", "/eviction"))
        if is_about_a_pod and self._refused.setdefault(path, self._dice.chance(self._refusal_odds)):
            return "refusals"
        return next((mishap for mishap, odds in self._mishaps.items() if self._dice.chance(odds)), None)
