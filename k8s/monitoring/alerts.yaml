# A Prometheus rules file. docs/monitoring.md has a runbook for each alert.
# An installation is the targets that share their `cluster` and `namespace` labels; either may be absent.
# Standbys and the other services export zeroes, so the maximum is the leader's value.
groups:
  - name: bayplan
    rules:
      - alert: BayplanNotScraped
        expr: absent(bayplan_restarts_total)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Prometheus scrapes no Bayplan service.

      # Every service exports bayplan_restarts_total. Looking back finds an installation that is wholly down.
      - alert: BayplanNoLeader
        expr: |
          group by (cluster, namespace) (last_over_time(bayplan_restarts_total[1d]))
          unless on (cluster, namespace) bayplan_leader{role="ingester"} == 1
        for: 2m
        labels: {severity: critical, role: ingester}
        annotations:
          summary: No ingester is active, so Bayplan sees no new pods.

      - alert: BayplanNoLeader
        expr: |
          group by (cluster, namespace) (last_over_time(bayplan_restarts_total[1d]))
          unless on (cluster, namespace) bayplan_leader{role=~"binder|shadow"} == 1
        for: 2m
        labels: {severity: critical, role: binder}
        annotations:
          summary: No binder is active, so Bayplan binds no pods.

      - alert: BayplanNoWorkers
        expr: |
          max by (cluster, namespace) (bayplan_workers) == 0
          and on (cluster, namespace) bayplan_leader{role="binder"} == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No worker is on the roster, so Bayplan plans nothing.

      - alert: BayplanIngestLag
        expr: max by (cluster, namespace) (bayplan_ingest_lag_seconds) > 10
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: Bindings take {{ $value | humanizeDuration }} to show in the log.

      - alert: BayplanNotWatching
        expr: max by (cluster, namespace) (bayplan_unwatched_kinds) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The ingester cannot list or watch {{ $value }} of its kinds.

      - alert: BayplanPodWaitsLong
        expr: max by (cluster, namespace) (bayplan_oldest_waiting_pod_seconds) > 3600
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A pod has been waiting for {{ $value | humanizeDuration }}.

      # Some refusals are normal, and a handful of plans says nothing.
      - alert: BayplanPlansRefused
        expr: |
          (sum by (cluster, namespace) (rate(bayplan_plans_total{verdict="refused"}[5m])) > 0.1)
          / sum by (cluster, namespace) (rate(bayplan_plans_total[5m])) > 0.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The binder refuses {{ $value | humanizePercentage }} of the plans.

      - alert: BayplanDrift
        expr: sum by (cluster, namespace) (increase(bayplan_drifted_records_total[30m])) > 0
        labels: {severity: warning}
        annotations:
          summary: The audit found records in Redis that differ from the API server's.
