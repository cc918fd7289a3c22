apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: rota
  labels:
    app.kubernetes.io/part-of: rota
spec:
  groups:
    - name: rota
      rules:
        # This does not fire during a pause. RotaUnpatchedTooLong catches a pause that lasts too long.
        - alert: RotaRollHalted
          expr: max(rota_state{state="Halted"}) == 1 unless max(rota_paused) == 1
          for: 10m
          labels:
            severity: warning
          annotations:
            summary: Nodes want a reboot, and none gets one until a person acts.
            runbook_url: https://github.com/rota/rota/blob/main/docs/runbook.md#alerts
        - alert: RotaTurnOverdue
          expr: sum(rota_nodes{reason="Overdue"}) > 0
          for: 1m
          labels:
            severity: critical
          annotations:
            summary: A node is not back and well after its reboot.
            runbook_url: https://github.com/rota/rota/blob/main/docs/runbook.md#overdue
        - alert: RotaVersionBlocked
          expr: max(rota_blocked_versions) > 0
          for: 1m
          labels:
            severity: warning
          annotations:
            summary: A version is blocked, by a rollback or by hand.
            runbook_url: https://github.com/rota/rota/blob/main/docs/runbook.md#versionblocked
        # Eight days allow for a weekly window, plus one day. If you set minVersionAge, add it to them.
        - alert: RotaUnpatchedTooLong
          expr: max(rota_oldest_waiting_update_age_seconds) > 8 * 86400
          for: 10m
          labels:
            severity: warning
          annotations:
            summary: A node has needed a reboot for over 8 days.
            runbook_url: https://github.com/rota/rota/blob/main/docs/runbook.md#alerts
        - alert: RotaNodesLate
          expr: max(rota_nodes_late) > 0
          for: 5m
          labels:
            severity: warning
          annotations:
            summary: The forecast shows that a node will not be patched within patchWithin.
            runbook_url: https://github.com/rota/rota/blob/main/docs/forecast.md#deadlines
        # The 15 minutes let a host that was switched off for days run its first check for updates.
        - alert: RotaUpdatesFailing
          expr: max(rota_nodes_not_updating{reason="UpdatesFailing"}) > 0
          for: 15m
          labels:
            severity: warning
          annotations:
            summary: A node's updates fail, so it goes unpatched.
            runbook_url: https://github.com/rota/rota/blob/main/docs/runbook.md#updatesfailing
        - alert: RotaNoUpdateSource
          expr: max(rota_nodes_not_updating{reason="NoUpdateSource"}) > 0
          for: 15m
          labels:
            severity: warning
          annotations:
            summary: Nothing tells Rota whether a node gets its updates.
            runbook_url: https://github.com/rota/rota/blob/main/docs/runbook.md#noupdatesource
        - alert: RotaAgentAbsent
          expr: sum(rota_nodes{reason="AgentUnavailable"}) > 0
          for: 15m
          labels:
            severity: warning
          annotations:
            summary: A managed node's agent is silent, so its updates go unnoticed.
            runbook_url: https://github.com/rota/rota/blob/main/docs/runbook.md#agentunavailable
        - alert: RotaHistoryFailing
          expr: max(rota_history_failing) > 0
          for: 15m
          labels:
            severity: warning
          annotations:
            summary: The history cannot be written, or part of it cannot be read.
            runbook_url: https://github.com/rota/rota/blob/main/docs/history.md#when-it-cannot-be-written-or-read
        - alert: RotaCoordinatorAbsent
          expr: absent(rota_leader == 1) or time() - max(rota_last_successful_pass_timestamp_seconds) > 300
          for: 10m
          labels:
            severity: warning
          annotations:
            summary: No coordinator is at work, so no node gets its reboot.
            runbook_url: https://github.com/rota/rota/blob/main/docs/runbook.md#no-coordinator
