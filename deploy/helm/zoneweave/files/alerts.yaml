# Prometheus rules. docs/runbook.md says what to do about each.
groups:
  - name: zoneweave
    rules:
      - alert: ZoneweaveWorldLost
        expr: >-
          count by (namespace) (zoneweave_world_lost > 0)
        labels: {severity: critical}
        annotations:
          summary: "The store has lost the world or holds a broken one. Processes halted: {{ $value }}."
      # The `or` clause catches a process that counted a rollback before it was first scraped, which
      # `increase` would miss.
      - alert: ZoneweaveStoreRolledBack
        expr: >-
          count by (namespace) (
            increase(zoneweave_store_rollbacks_total[1h]) > 0
            or (zoneweave_store_rollbacks_total > 0 unless zoneweave_store_rollbacks_total offset 1h)
          )
        labels: {severity: critical}
        annotations:
          summary: "The store forgot writes that it had confirmed, and the world went back with it."
      - alert: ZoneweaveZonesUnowned
        expr: >-
          min by (namespace) (zoneweave_zones_unowned) > 0
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} zones run on no node."
      - alert: ZoneweavePartitionsUnowned
        expr: >-
          min by (namespace) (zoneweave_partitions_unowned) > 0
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} partitions run on no node."
      - alert: ZoneweaveUnreachable
        # Take the maximum over a minute, so that a path which keeps failing and healing also fires
        # the alert.
        expr: >-
          max_over_time(zoneweave_unreachable[1m]) > 0
        for: 90s
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} is cut off from nodes or gateways, and is out of service."
      - alert: ZoneweaveNotSaving
        expr: >-
          zoneweave_commit_age_seconds > 5
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has saved nothing new for {{ $value | humanizeDuration }}."
      - alert: ZoneweaveLedgerBehind
        expr: >-
          zoneweave_ledger_age_seconds > 30
        for: 30s
        labels: {severity: warning}
        annotations:
          summary: "Entries on {{ $labels.instance }} have not reached the ledger for {{ $value | humanizeDuration }}."
      - alert: ZoneweaveZoneFailing
        expr: >-
          increase(zoneweave_zones_ended_total{reason=~"panicked|hung|unreadable"}[10m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "A zone on {{ $labels.instance }} ended: {{ $labels.reason }}."
      - alert: ZoneweaveProcessDown
        expr: >-
          up{job="zoneweave"} == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} does not answer."
      - alert: ZoneweaveTicksLate
        expr: >-
          rate(zoneweave_ticks_thinned_total[2m]) + rate(zoneweave_ticks_skipped_total[2m]) > 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Zones on {{ $labels.instance }} cannot keep up with the tick rate."
      - alert: ZoneweaveInputsMissed
        expr: >-
          sum by (namespace) (rate(zoneweave_inputs_missed_total[5m]))
          / sum by (namespace) (rate(zoneweave_inputs_total[5m])) > 0.02
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of inputs come too late."
      - alert: ZoneweaveHandoffsSlow
        expr: >-
          histogram_quantile(0.99, sum by (namespace, le) (rate(zoneweave_handoff_seconds_bucket{step="reroute"}[5m]))) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "One border crossing in a hundred stalls its player for over 250 ms."
      - alert: ZoneweaveQueuesOverflowing
        expr: >-
          rate(zoneweave_dropped_total{reason=~"zone_mailbox|gateway_mailbox|stream_full|stream_oversized|too_large|outbox_full|waiting_full|mailbox_full|receive_paused"}[5m]) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is dropping work: {{ $labels.reason }}."
      - alert: ZoneweaveRepliesUnanswered
        expr: >-
          sum by (namespace) (rate(zoneweave_dropped_total{reason="unanswered"}[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Commands keep failing because their replies do not come within 30 s."
      - alert: ZoneweavePacketsDropped
        expr: >-
          rate(zoneweave_dropped_total{reason="receive_buffer_full"}[5m]) > 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The kernel is dropping players' packets before {{ $labels.instance }} reads them."
      - alert: ZoneweaveLoginsQueued
        expr: >-
          sum by (namespace) (zoneweave_login_queue) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} logins are waiting for room."
      - alert: ZoneweavePlayersRefused
        expr: >-
          rate(zoneweave_disconnects_total{reason=~"full|unavailable"}[5m]) > 0.1
          or rate(zoneweave_dropped_total{reason=~"handshake_refused|address_full"}[5m]) > 0.1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is turning players away: {{ $labels.reason }}."
      - alert: ZoneweaveSearchesCutShort
        expr: >-
          increase(zoneweave_dropped_total{reason=~"search_past_reach|search_past_ghosts"}[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "Game code on {{ $labels.instance }} searched further than it can see: {{ $labels.reason }}."
      - alert: ZoneweaveGameLimits
        expr: >-
          increase(zoneweave_hooks_undone_total[10m]) > 0
          or ignoring (reason) increase(zoneweave_dropped_total{reason="spawn"}[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "Game code on {{ $labels.instance }} has passed a limit on spawns or nesting."
      - alert: ZoneweaveSetAside
        expr: >-
          increase(zoneweave_quarantined_total[1h]) + increase(zoneweave_dead_letters_total[1h]) > 0
          or increase(zoneweave_left_behind_total[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has set an entity or a letter aside."
      # These series are kube-state-metrics'. A CronJob that has never succeeded has no time of
      # success, and the last clause leaves out the CronJobs of other namespaces than a world's.
      - alert: ZoneweaveBackupFailing
        expr: >-
          max by (namespace, cronjob) (
            kube_cronjob_status_last_schedule_time{cronjob=~".+-backup"}
            unless (kube_cronjob_status_last_successful_time >= kube_cronjob_status_last_schedule_time)
          )
          and on (namespace) up{job="zoneweave"}
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.cronjob }} was due over an hour ago, and has made no backup since."
