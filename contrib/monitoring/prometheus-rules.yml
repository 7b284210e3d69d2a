# Alerts on the gauges of `pmix-watch summary -a -S now-1days --prometheus FILE`. Each covers the last day.
groups:
  - name: pmix-watch
    rules:
      - alert: PmixWatchSummaryStale
        expr: time() - pmix_watch_summary_timestamp_seconds > 3600 or absent(pmix_watch_summary_timestamp_seconds)
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: The gauges of pmix-watch are missing or over an hour old, so its other alerts cannot be trusted.
          description: Check the cron job that runs pmix-watch summary.

      - alert: PmixWatchKillsOff
        expr: pmix_watch_kills_off == 1
        for: 4h
        labels: {severity: warning}
        annotations:
          summary: The emergency stop is still on, so hung steps are not killed.
          description: Take kills=off out of plugstack.conf once the trouble is over.

      - alert: PmixWatchManyKills
        expr: sum by (instance) (pmix_watch_kills) > 20
        labels: {severity: critical}
        annotations:
          summary: pmix-watch has killed {{ $value }} steps in a day.
          description: Look for a common cause with pmix-watch list -a --limit-reached. kills=off stops all kills.

      - alert: PmixWatchLimitTooLow
        expr: pmix_watch_would_kill_recovered > 0
        labels: {severity: info}
        annotations:
          summary: "{{ $value }} steps passed a limit and then went on. A kill would have been wrong."
          description: pmix-watch summary -a --try proposes limits.

      - alert: PmixWatchClusterFault
        expr: |
          pmix_watch_stalls{cause=~"connect_blocked|link_stalled|name_mismatch|no_space|uninterruptible"} > 0
          or pmix_watch_failures{cause=~"connect_blocked|name_mismatch|no_space|pmix_dir_owner"} > 0
        labels: {severity: warning}
        annotations:
          summary: Steps have stalled or failed for {{ $labels.cause }}, which their users cannot mend.
          description: pmix-watch list -a -s stalled,failed lists them, and pmix-watch show names the nodes.

      - alert: PmixWatchSuspectNode
        expr: pmix_watch_unusual_node_suspicions > 0
        labels: {severity: warning}
        annotations:
          summary: Node {{ $labels.node }} has held up unusually many steps, of several users.
          description: pmix-watch list -a -N {{ $labels.node }} lists them.

      - alert: PmixWatchSlowNode
        expr: pmix_watch_slow_node_steps > 0
        labels: {severity: warning}
        annotations:
          summary: Node {{ $labels.node }} has had the slow rank in unusually many steps, of several users.
          description: Look for stray processes there, and at its clock and memory.
