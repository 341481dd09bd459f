"""Prometheus metrics. Labels take only the few values written in the code."""

from prometheus_client import Counter, Histogram

RECORDS = Counter("bayplan_ingested_records", "Records that the ingester put or deleted.")
CYCLE_SECONDS = Histogram(
    "bayplan_cycle_seconds", "Time to plan one cycle.", buckets=(0.001, 0.005, 0.025, 0.1, 0.5, 2.5)
)
PLANS = Counter("bayplan_plans", "Plans judged by the binder.", ["verdict"])
PODS_BOUND = Counter("bayplan_bound_pods", "Pods seen bound where the binder assumed them.")
EVICTIONS = Counter("bayplan_evictions", "Pods evicted to make room.")
FAILED_WRITES = Counter("bayplan_failed_writes", "Writes to the API server that failed.", ["kind"])
DROPPED_EVENTS = Counter("bayplan_dropped_events", "Events given up because the buffer was full.")
RESTARTS = Counter("bayplan_restarts", "Times that a service started over after an outage or a new epoch.")
DRIFT = Counter("bayplan_drifted_records", "Records in which the audit found Redis to be wrong.")
