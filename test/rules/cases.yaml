# Run by `make rules`. Each case lists all the alerts that fire after half an hour.
rule_files: [rules.yaml]
tests:
  - name: all is well
    interval: 1m
    input_series:
      - {series: 'rota_leader', values: 1x60}
      - {series: 'rota_state{state="Halted"}', values: 0x60}
      - {series: 'rota_paused', values: 0x60}
      - {series: 'rota_blocked_versions', values: 0x60}
      - {series: 'rota_oldest_waiting_update_age_seconds', values: 3600x60}
      - {series: 'rota_last_successful_pass_timestamp_seconds', values: 0+60x60}
      - {series: 'rota_nodes{reason="UpToDate"}', values: 5x60}
      - {series: 'rota_nodes_not_updating{reason="UpdatesFailing"}', values: 0x60}
      - {series: 'rota_nodes_not_updating{reason="NoUpdateSource"}', values: 0x60}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples: []
  - name: halted
    interval: 1m
    input_series:
      - {series: 'rota_leader', values: 1x60}
      - {series: 'rota_state{state="Halted"}', values: 1x60}
      - {series: 'rota_paused', values: 0x60}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="RotaRollHalted"}', value: 1}
  - name: only paused
    interval: 1m
    input_series:
      - {series: 'rota_leader', values: 1x60}
      - {series: 'rota_state{state="Halted"}', values: 1x60}
      - {series: 'rota_paused', values: 1x60}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples: []
  - name: halted for a moment
    interval: 1m
    input_series:
      - {series: 'rota_leader', values: 1x60}
      - {series: 'rota_state{state="Halted"}', values: 0x25 1x5}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples: []
  - name: overdue
    interval: 1m
    input_series:
      - {series: 'rota_leader', values: 1x60}
      - {series: 'rota_nodes{reason="Overdue"}', values: 1x60}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="RotaTurnOverdue"}', value: 1}
  - name: blocked
    interval: 1m
    input_series:
      - {series: 'rota_leader', values: 1x60}
      - {series: 'rota_blocked_versions', values: 1x60}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="RotaVersionBlocked"}', value: 1}
  - name: unpatched for nine days
    interval: 1m
    input_series:
      - {series: 'rota_leader', values: 1x60}
      - {series: 'rota_oldest_waiting_update_age_seconds', values: 777600x60}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="RotaUnpatchedTooLong"}', value: 1}
  - name: silent agent
    interval: 1m
    input_series:
      - {series: 'rota_leader', values: 1x60}
      - {series: 'rota_nodes{reason="AgentUnavailable"}', values: 1x60}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="RotaAgentAbsent"}', value: 1}
  - name: only a standby
    interval: 1m
    input_series:
      - {series: 'rota_leader', values: 0x60}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="RotaCoordinatorAbsent"}', value: 1}
  - name: a leader that is stuck
    interval: 1m
    input_series:
      - {series: 'rota_leader', values: 1x60}
      - {series: 'rota_last_successful_pass_timestamp_seconds', values: 60x60}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="RotaCoordinatorAbsent"}', value: 1}
  - name: updates fail on the whole fleet
    interval: 1m
    input_series:
      - {series: 'rota_leader', values: 1x60}
      - {series: 'rota_nodes_not_updating{reason="UpdatesFailing"}', values: 5x60}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="RotaUpdatesFailing"}', value: 1}
  - name: no source of updates
    interval: 1m
    input_series:
      - {series: 'rota_leader', values: 1x60}
      - {series: 'rota_nodes_not_updating{reason="NoUpdateSource"}', values: 5x60}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="RotaNoUpdateSource"}', value: 1}
  - name: a node will be late
    interval: 1m
    input_series:
      - {series: 'rota_leader', values: 1x60}
      - {series: 'rota_nodes_late', values: 2x60}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples:
          - {labels: '{alertname="RotaNodesLate"}', value: 1}
  - name: the history fails, at first only for a while
    interval: 1m
    input_series:
      - {series: 'rota_leader', values: 1x60}
      - {series: 'rota_history_failing', values: 1x10 0x5 1x40}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples: []
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 40m
        exp_samples:
          - {labels: '{alertname="RotaHistoryFailing"}', value: 1}
