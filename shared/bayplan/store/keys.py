"""The names of Bayplan's Redis keys. docs/redis.md says what each holds."""

# Raise it with any change to the keys or records. Redis is a cache, and is then rebuilt.
VERSION = "2"

META = "bayplan:meta"
LOG = "bayplan:log"
PLANS = "bayplan:plans"
HEARTBEATS = "bayplan:heartbeats"
AUDIT = "bayplan:audit"
OVERVIEW = "bayplan:overview"
HISTORY = "bayplan:history"
OLDER_HISTORY = "bayplan:history:older"
SHADOW = "bayplan:shadow"
OVERFLOW = "bayplan:overflow"
OVERFLOW_JOBS = "bayplan:overflow:jobs"


def table(name: str) -> str:
    return f"bayplan:{name}"


def lane(name: str) -> str:
    return f"bayplan:lane:{name}"


def recent_job(lane_name: str, job: str) -> str:
    return f"{lane(lane_name)}:recent:{job}"


def leader(role: str) -> str:
    return f"bayplan:leader:{role}"
