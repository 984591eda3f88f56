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
          summary: A repair was given up, so a person's name may be unprotected. The log names the session.

      - alert: NameguardUndoFailing
        expr: sum(increase(nameguard_undo_failures_total[15m])) >= 3
        labels:
          severity: warning
        annotations:
          summary: Writes have landed late, and the API is not taking the names back.

      - alert: NameguardBypassed
        expr: sum(increase(nameguard_unseen_changes_total[1h])) > 0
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
