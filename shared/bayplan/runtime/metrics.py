"""Prometheus metrics. Labels take only the few values written in the code."""

from functools import partial
from typing import get_args

from prometheus_client import Counter, Gauge, Histogram

from bayplan.model.decisions import Purpose
from bayplan.model.reports import NOT_TRIED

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
DISAGREEMENTS = Counter(
    "bayplan_shadow_disagreements", "Verdicts of another scheduler that Bayplan would not give.", ["kind"]
)
OVERFLOW_EVENTS = Counter("bayplan_overflow_events", "Events that overflow put on Jobs.", ["reason"])
WAIT_SECONDS = Histogram(
    "bayplan_pod_wait_seconds",
    "Time from a pod's creation, which is rounded down to a second, until it shows bound.",
    buckets=(1, 2, 5, 15, 60, 300, 1800, 7200, 43_200),
)

# Under `bayplan run`, a child that is restarted must replace its predecessor's value.
_gauge = partial(Gauge, multiprocess_mode="mostrecent")
LEADER = _gauge("bayplan_leader", "Whether this process is the active one of its role.", ["role"])
UNWATCHED = _gauge("bayplan_unwatched_kinds", "Kinds that the ingester has not listed, or cannot watch.")
INGEST_LAG = _gauge(
    "bayplan_ingest_lag_seconds", "Age of the oldest accepted binding that the log does not show."
)
WORKERS = _gauge("bayplan_workers", "Workers on the roster.")
WAITING = _gauge("bayplan_waiting_pods", "Pods that have no node, by the reason that they show.", ["reason"])
PLANNABLE = _gauge("bayplan_plannable_pods", "Pods that wait only for a worker to plan them.")
OLDEST_WAIT = _gauge("bayplan_oldest_waiting_pod_seconds", "Age of the oldest waiting pod that is not gated.")
ASSUMED = _gauge("bayplan_assumed_pods", "Pods that are being bound.")
HOLDS = _gauge("bayplan_holds", "Pods for which room is set aside.", ["purpose"])
OVERFLOW_WAITING = _gauge("bayplan_overflow_waiting_jobs", "Jobs that no cluster has taken.")

PURPOSES: tuple[str, ...] = get_args(Purpose.__value__)
REASONS = (
    *(NOT_TRIED, "Unschedulable", "SchedulerError", "SchedulingGated", "UnsupportedConstraint"),
    *("WaitingForMembers", "WaitingForGroup", "WaitingForRoom", "InvalidGroup"),
    *("OverQuota", "WaitingForQueue", "InvalidQueue", "NotAllowedInQueue"),
)
