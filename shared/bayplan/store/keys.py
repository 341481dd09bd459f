"""The names of Bayplan's Redis keys. docs/architecture.md says what each holds."""

# Raise it with any change to the keys or records. Redis is a cache, and is then rebuilt.
VERSION = "1"

META = "bayplan:meta"
LOG = "bayplan:log"
PLANS = "bayplan:plans"
HEARTBEATS = "bayplan:heartbeats"
AUDIT = "bayplan:audit"
AUDIT_DONE = "bayplan:audit:recent"


def table(name: str) -> str:
    return f"bayplan:{name}"


def leader(role: str) -> str:
    return f"bayplan:leader:{role}"
