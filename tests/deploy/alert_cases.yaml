# For `promtool test rules`. A sample is a minute, and `_` is one that is missing.
rule_files: [../../k8s/monitoring/alerts.yaml]
tests:
  - name: leaders with standbys, a takeover, a shadow, and one installation that lost each
    interval: 1m
    input_series:
      - {series: 'bayplan_restarts_total{namespace="well", pod="a"}', values: 0x20}
      - {series: 'bayplan_leader{namespace="well", pod="a", role="ingester"}', values: 1x20}
      - {series: 'bayplan_leader{namespace="well", pod="b", role="ingester"}', values: 0x20}
      - {series: 'bayplan_leader{namespace="well", pod="c", role="binder"}', values: 1x8 0x11}
      - {series: 'bayplan_leader{namespace="well", pod="d", role="binder"}', values: _x10 1x10}
      - {series: 'bayplan_restarts_total{namespace="shadow"}', values: 0x20}
      - {series: 'bayplan_leader{namespace="shadow", role="ingester"}', values: 1x20}
      - {series: 'bayplan_leader{namespace="shadow", role="shadow"}', values: 1x20}
      - {series: 'bayplan_restarts_total{namespace="never-led"}', values: 0x20}
      - {series: 'bayplan_leader{namespace="never-led", role="ingester"}', values: 1x20}
      - {series: 'bayplan_restarts_total{cluster="other", namespace="well"}', values: 0x20}
      - {series: 'bayplan_leader{cluster="other", namespace="well", role="ingester"}', values: 1 0x19}
      - {series: 'bayplan_leader{cluster="other", namespace="well", role="binder"}', values: 1x20}
    alert_rule_test:
      - {eval_time: 1m, alertname: BayplanNoLeader}
      - {eval_time: 9m, alertname: BayplanNotScraped}
      - eval_time: 9m
        alertname: BayplanNoLeader
        exp_alerts:
          - exp_labels: {cluster: other, namespace: well, role: ingester, severity: critical}
            exp_annotations: &no-ingester {summary: "No ingester is active, so Bayplan sees no new pods."}
          - exp_labels: {namespace: never-led, role: binder, severity: critical}
            exp_annotations: &no-binder {summary: "No binder is active, so Bayplan binds no pods."}

  - name: an installation without either label goes down altogether
    interval: 1m
    input_series:
      - {series: bayplan_restarts_total, values: 0x5 stale}
      - {series: 'bayplan_leader{role="ingester"}', values: 1x5 stale}
      - {series: 'bayplan_leader{role="binder"}', values: 1x5 stale}
    alert_rule_test:
      - {eval_time: 5m, alertname: BayplanNoLeader}
      - eval_time: 3h
        alertname: BayplanNoLeader
        exp_alerts:
          - {exp_labels: {role: ingester, severity: critical}, exp_annotations: *no-ingester}
          - {exp_labels: {role: binder, severity: critical}, exp_annotations: *no-binder}
      - eval_time: 3h
        alertname: BayplanNotScraped
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: Prometheus scrapes no Bayplan service.}

  - name: gauges, beside a standby's zeroes
    interval: 1m
    input_series:
      - {series: 'bayplan_leader{namespace="well", pod="a", role="binder"}', values: 1x20}
      - {series: 'bayplan_workers{namespace="well", pod="a"}', values: 2x20}
      - {series: 'bayplan_workers{namespace="well", pod="b"}', values: 0x20}
      - {series: 'bayplan_ingest_lag_seconds{namespace="well"}', values: 0x8 30 0x10}
      - {series: 'bayplan_unwatched_kinds{namespace="well"}', values: 0x7 9 9 0x10}
      - {series: 'bayplan_oldest_waiting_pod_seconds{namespace="well"}', values: 0+60x20}
      - {series: 'bayplan_workers{namespace="no-binder"}', values: 0x20}
      - {series: 'bayplan_leader{namespace="ill", pod="a", role="binder"}', values: 1x20}
      - {series: 'bayplan_workers{namespace="ill", pod="a"}', values: 0x20}
      - {series: 'bayplan_ingest_lag_seconds{namespace="ill", pod="a"}', values: 15x20}
      - {series: 'bayplan_ingest_lag_seconds{namespace="ill", pod="b"}', values: 0x20}
      - {series: 'bayplan_unwatched_kinds{namespace="ill", pod="a"}', values: 2x20}
      - {series: 'bayplan_unwatched_kinds{namespace="ill", pod="b"}', values: 0x20}
      - {series: 'bayplan_oldest_waiting_pod_seconds{namespace="ill", pod="a"}', values: 3600+60x20}
      - {series: 'bayplan_oldest_waiting_pod_seconds{namespace="ill", pod="b"}', values: 0x20}
    alert_rule_test:
      - eval_time: 9m
        alertname: BayplanNoWorkers
        exp_alerts:
          - exp_labels: {namespace: ill, severity: critical}
            exp_annotations: {summary: "No worker is on the roster, so Bayplan plans nothing."}
      - eval_time: 9m
        alertname: BayplanIngestLag
        exp_alerts:
          - exp_labels: &warning {namespace: ill, severity: warning}
            exp_annotations: {summary: Bindings take 15s to show in the log.}
      - eval_time: 9m
        alertname: BayplanNotWatching
        exp_alerts:
          - exp_labels: *warning
            exp_annotations: {summary: The ingester cannot list or watch 2 of its kinds.}
      - eval_time: 9m
        alertname: BayplanPodWaitsLong
        exp_alerts:
          - exp_labels: *warning
            exp_annotations: {summary: A pod has been waiting for 1h 9m 0s.}

  - name: counters
    interval: 1m
    input_series:
      - {series: 'bayplan_plans_total{namespace="never-refused", verdict="accepted"}', values: 0+600x60}
      - {series: 'bayplan_plans_total{namespace="busy", verdict="accepted"}', values: 0+600x60}
      - {series: 'bayplan_plans_total{namespace="busy", verdict="refused"}', values: 0+60x60}
      - {series: 'bayplan_plans_total{namespace="quiet", verdict="refused"}', values: 0+1x60}
      - {series: 'bayplan_plans_total{namespace="ill", verdict="accepted"}', values: 0+20x60}
      - {series: 'bayplan_plans_total{namespace="ill", verdict="refused"}', values: 0+60x60}
      - {series: 'bayplan_drifted_records_total{namespace="restarted"}', values: 4x9 0x50}
      - {series: 'bayplan_drifted_records_total{namespace="ill"}', values: 0x9 3x50}
    alert_rule_test:
      - {eval_time: 9m, alertname: BayplanPlansRefused}
      - eval_time: 20m
        alertname: BayplanPlansRefused
        exp_alerts:
          - exp_labels: *warning
            exp_annotations: {summary: The binder refuses 75% of the plans.}
      - eval_time: 20m
        alertname: BayplanDrift
        exp_alerts:
          - exp_labels: *warning
            exp_annotations: {summary: The audit found records in Redis that differ from the API server's.}
      - {eval_time: 50m, alertname: BayplanDrift}
