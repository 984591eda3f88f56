# For `promtool test rules`. Each alert stays quiet on a near miss, and then fires.
rule_files:
  - ../../config/prometheus/alerts.yml
evaluation_interval: 1m

tests:
  - name: one replica is enough, and none is an outage
    interval: 1m
    input_series:
      - { series: 'up{job="nameguard", instance="a"}', values: 0+0x20 }
      - { series: 'up{job="nameguard", instance="b"}', values: 1x9 0+0x10 }
    promql_expr_test:
      - { eval_time: 9m, expr: &firing 'count by (alertname) (ALERTS{alertstate="firing"})', exp_samples: [] }
      - { eval_time: 12m, expr: *firing, exp_samples: &down [{ labels: '{alertname="NameguardDown"}', value: 1 }] }

  - name: a job with no targets is an outage
    interval: 1m
    input_series:
      - { series: 'up{job="other"}', values: 1x20 }
    promql_expr_test:
      - { eval_time: 2m, expr: *firing, exp_samples: *down }

  - name: a gateway counts under any job name
    interval: 1m
    input_series:
      - { series: 'nameguard_build_info{job="kubernetes-pods"}', values: 1x9 stale }
    promql_expr_test:
      - { eval_time: 9m, expr: *firing, exp_samples: [] }
      - { eval_time: 12m, expr: *firing, exp_samples: *down }

  - name: a roll of two gateways is quiet, and the loss of one is not
    interval: 1m
    input_series:
      - { series: 'nameguard_build_info{instance="a"}', values: 1x200 }
      - { series: 'nameguard_build_info{instance="b"}', values: 1x29 stale _ 1x28 stale }
    promql_expr_test:
      - { eval_time: 32m, expr: *firing, exp_samples: [] }
      - { eval_time: 68m, expr: *firing, exp_samples: &one [{ labels: '{alertname="NameguardOneLeft"}', value: 1 }] }
      - { eval_time: 200m, expr: *firing, exp_samples: *one }

  - name: a single gateway is quiet, even after it overlapped with its successor
    interval: 1m
    input_series:
      - { series: 'nameguard_build_info{instance="a"}', values: 1x21 stale }
      - { series: 'nameguard_build_info{instance="b"}', values: _x19 1x40 }
    promql_expr_test:
      - { eval_time: 50m, expr: *firing, exp_samples: [] }

  - name: a failover is quiet, and lasting store errors are not
    interval: 1m
    input_series:
      - &up { series: 'up{job="nameguard"}', values: 1x90 }
      - { series: nameguard_store_errors_total, values: 0+0x2 9x7 10+1x10 }
    promql_expr_test:
      - { eval_time: 4m, expr: *firing, exp_samples: [] }
      - { eval_time: 6m, expr: *firing, exp_samples: [] }
      - { eval_time: 16m, expr: *firing, exp_samples: &store [{ labels: '{alertname="NameguardStoreFailing"}', value: 1 }] }

  - name: a queue that does not empty is a failing store
    interval: 1m
    input_series:
      - *up
      - { series: nameguard_outage_queue, values: 0 4 0+0x7 1x10 }
    promql_expr_test:
      - { eval_time: 5m, expr: *firing, exp_samples: [] }
      - { eval_time: 15m, expr: *firing, exp_samples: *store }

  - name: one session given up is too many
    interval: 1m
    input_series:
      - *up
      - { series: nameguard_dropped_repairs_total, values: 0+0x9 1x10 }
    promql_expr_test:
      - { eval_time: 9m, expr: *firing, exp_samples: [] }
      - { eval_time: 11m, expr: *firing, exp_samples: [{ labels: '{alertname="NameguardRepairLost"}', value: 1 }] }

  - name: one failed put-back is tried again, and several are reported
    interval: 1m
    input_series:
      - *up
      - { series: nameguard_undo_failures_total, values: 0+0x4 1x4 5x10 }
    promql_expr_test:
      - { eval_time: 9m, expr: *firing, exp_samples: [] }
      - { eval_time: 11m, expr: *firing, exp_samples: [{ labels: '{alertname="NameguardUndoFailing"}', value: 1 }] }

  - name: a bypass is reported for an hour, across a restart
    interval: 1m
    input_series:
      - *up
      - { series: nameguard_unseen_changes_total, values: 0+0x9 1x5 0+0x70 }
    promql_expr_test:
      - { eval_time: 9m, expr: *firing, exp_samples: [] }
      - { eval_time: 30m, expr: *firing, exp_samples: &bypassed [{ labels: '{alertname="NameguardBypassed"}', value: 1 }] }
      - { eval_time: 80m, expr: *firing, exp_samples: [] }

  - name: a change just after an outage of the store is no bypass, and a later one is
    interval: 1m
    input_series:
      - *up
      - { series: 'nameguard_store_errors_total{instance="a"}', values: 0+0x8 7x80 }
      - { series: 'nameguard_unseen_changes_total{instance="b"}', values: 0+0x9 1x29 2x50 }
    promql_expr_test:
      - { eval_time: 11m, expr: *firing, exp_samples: [] }
      - { eval_time: 39m, expr: *firing, exp_samples: [] }
      - { eval_time: 42m, expr: *firing, exp_samples: *bypassed }

  - name: a stray unanswered write is quiet, and a run of them is not
    interval: 1m
    input_series:
      - *up
      - { series: nameguard_doubts_total, values: 0+0x4 1x4 9x10 }
    promql_expr_test:
      - { eval_time: 9m, expr: *firing, exp_samples: [] }
      - { eval_time: 11m, expr: *firing, exp_samples: [{ labels: '{alertname="NameguardWritesUnanswered"}', value: 1 }] }

  - name: people who rename with no agent in sight are reported, until an agent is seen
    interval: 1m
    input_series:
      - { series: 'up{job="nameguard"}', values: 1x200 }
      - { series: 'nameguard_verdicts_total{source="person"}', values: 0 3x89 6x110 }
      - { series: 'nameguard_verdicts_total{source="unproven"}', values: 0 3x89 6x110 }
      - { series: 'nameguard_verdicts_total{source="automatic", verdict="refused"}', values: 0 1x199 }
      - { series: 'nameguard_verdicts_total{source="automatic", verdict="applied"}', values: 0+0x169 1x30 }
    promql_expr_test:
      - { eval_time: 89m, expr: *firing, exp_samples: [] }
      - { eval_time: 160m, expr: *firing, exp_samples: [{ labels: '{alertname="NameguardNoAgentSeen"}', value: 1 }] }
      - { eval_time: 172m, expr: *firing, exp_samples: [] }
