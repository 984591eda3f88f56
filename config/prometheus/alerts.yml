# Alert rules for the admin port of each replica, which scrape.yml or podmonitor.yaml collects.
groups:
  - name: nameguard
    rules:
      - alert: NameguardDown
        # The first half holds whatever the scrape job is called.
        expr: absent(nameguard_build_info or up{job="nameguard"} == 1)
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: No gateway is up, so agents cannot rename and people's renames go unrecorded or fail.

      - alert: NameguardOneLeft
        # A stopped container leaves the targets, so `up` cannot show it. The second half asks whether
        # this installation ran several gateways in the past week, for longer than a roll takes.
        expr: >
          count(nameguard_build_info) == 1
          and count_over_time((count(nameguard_build_info) > 1)[7d:10m]) > 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Only one gateway is still up. If it stops too, agents cannot rename.

      - alert: NameguardStoreFailing
        expr: sum(increase(nameguard_store_errors_total[2m])) > 0 or sum(nameguard_outage_queue) > 0
        for: 3m
        labels:
          severity: critical
        annotations:
          summary: The store is failing. Agents cannot rename, and people's renames wait to be recorded.

      - alert: NameguardRepairLost
        expr: sum(increase(nameguard_dropped_repairs_total[15m])) > 0
        labels:
          severity: critical
        annotations:
          summary: A gateway gave up watching or recording a session, so a person's name may be unprotected. The log names the session.

      - alert: NameguardUndoFailing
        expr: sum(increase(nameguard_undo_failures_total[15m])) >= 3
        labels:
          severity: warning
        annotations:
          summary: Writes have landed late, and the API is not letting the gateway put the names back.

      - alert: NameguardBypassed
        # After an outage of the store, one gateway can meet a rename that another has yet to record.
        # So a change counts only if no store error came just before it.
        expr: >
          max_over_time((
            sum(increase(nameguard_unseen_changes_total[5m])) > 0
            unless sum(increase(nameguard_store_errors_total[10m])) > 0
          )[1h:1m])
        labels:
          severity: warning
        annotations:
          summary: A name changed without crossing the gateway. Look for a caller that reaches the API directly.

      - alert: NameguardNoAgentSeen
        # A refused write is no sign of an agent: it may be an old browser's auto-title.
        expr: >
          sum(increase(nameguard_verdicts_total{source=~"person|unproven"}[1d])) >= 10
          unless sum(increase(nameguard_verdicts_total{source="automatic", verdict="applied"}[1d])) > 0
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: People rename sessions and no agent does. Agents may be calling the API directly.

      - alert: NameguardWritesUnanswered
        expr: sum(increase(nameguard_doubts_total[15m])) >= 5
        labels:
          severity: warning
        annotations:
          summary: The API is leaving renames unanswered, and they may land late.
