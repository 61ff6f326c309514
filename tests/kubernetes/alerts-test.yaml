# For `promtool test rules`: alerts fire when they should, and not before.
rule_files: [../../deploy/helm/zoneweave/files/alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - {series: 'zoneweave_zones_unowned{namespace="a", instance="gateway"}', values: 0 0 0 3 3 3}
      - {series: 'zoneweave_ledger_age_seconds{instance="node"}', values: 0.5 0.5 0.5 60 120 180}
      - {series: 'zoneweave_commit_age_seconds{instance="node"}', values: 0.5 0.5 0.5 30 90 150}
      - {series: 'zoneweave_zones_ended_total{instance="node", reason="stopped"}', values: 0+1x5}
      - {series: 'zoneweave_zones_ended_total{instance="node", reason="hung"}', values: 0 0 0 1 1 1}
    alert_rule_test:
      - {eval_time: 2m, alertname: ZoneweaveZonesUnowned}
      - {eval_time: 2m, alertname: ZoneweaveNotSaving}
      - {eval_time: 2m, alertname: ZoneweaveLedgerBehind}
      - eval_time: 4m
        alertname: ZoneweaveLedgerBehind
        exp_alerts:
          - exp_labels: {severity: warning, instance: node}
            exp_annotations: {summary: Entries on node have not reached the ledger for 2m 0s.}
      - {eval_time: 2m, alertname: ZoneweaveZoneFailing}
      - eval_time: 4m
        alertname: ZoneweaveZonesUnowned
        exp_alerts:
          - exp_labels: {severity: critical, namespace: a}
            exp_annotations: {summary: 3 zones run on no node.}
      - eval_time: 4m
        alertname: ZoneweaveNotSaving
        exp_alerts:
          - exp_labels: {severity: critical, instance: node}
            exp_annotations: {summary: node has saved nothing new for 1m 30s.}
      - eval_time: 4m
        alertname: ZoneweaveZoneFailing
        exp_alerts:
          - exp_labels: {severity: critical, instance: node, reason: hung}
            exp_annotations: {summary: "A zone on node ended: hung."}

  # World a is lost at 3m and restored at 6m. World b stays well.
  - interval: 1m
    input_series:
      - {series: 'zoneweave_world_lost{namespace="a", instance="node"}', values: 0 0 0 1 1 1 0}
      - {series: 'zoneweave_world_lost{namespace="a", instance="gateway"}', values: 0 0 0 1 1 1 0}
      - {series: 'zoneweave_world_lost{namespace="b", instance="node"}', values: 0x6}
    alert_rule_test:
      - {eval_time: 2m, alertname: ZoneweaveWorldLost}
      - eval_time: 3m
        alertname: ZoneweaveWorldLost
        exp_alerts:
          - exp_labels: {severity: critical, namespace: a}
            exp_annotations:
              summary: "The store has lost the world or holds a broken one. Processes halted: 2."
      - {eval_time: 6m, alertname: ZoneweaveWorldLost}

  # At 3m world a goes back, and so does b, whose node has only just started. World c stays well.
  - interval: 1m
    input_series:
      - {series: 'zoneweave_store_rollbacks_total{namespace="a", instance="node"}', values: 0 0 0 1x70}
      - {series: 'zoneweave_store_rollbacks_total{namespace="b", instance="node"}', values: _ _ _ 1x70}
      - {series: 'zoneweave_store_rollbacks_total{namespace="c", instance="node"}', values: 0x73}
    alert_rule_test:
      - {eval_time: 2m, alertname: ZoneweaveStoreRolledBack}
      - eval_time: 3m
        alertname: ZoneweaveStoreRolledBack
        exp_alerts:
          - exp_labels: {severity: critical, namespace: a}
            exp_annotations: &rolled-back
              summary: The store forgot writes that it had confirmed, and the world went back with it.
          - exp_labels: {severity: critical, namespace: b}
            exp_annotations: *rolled-back
      - {eval_time: 70m, alertname: ZoneweaveStoreRolledBack}

  # One gateway loses ten packets a second. Another lost a few, once.
  - interval: 1m
    input_series:
      - {series: 'zoneweave_dropped_total{instance="busy", reason="receive_buffer_full"}', values: 0+600x10}
      - {series: 'zoneweave_dropped_total{instance="calm", reason="receive_buffer_full"}', values: 0 50x9}
    alert_rule_test:
      - {eval_time: 4m, alertname: ZoneweavePacketsDropped}
      - eval_time: 10m
        alertname: ZoneweavePacketsDropped
        exp_alerts:
          - exp_labels: {severity: warning, instance: busy, reason: receive_buffer_full}
            exp_annotations:
              summary: The kernel is dropping players' packets before busy reads them.

  - interval: 1m
    input_series:
      - {series: 'zoneweave_dropped_total{instance="node", reason="search_past_reach"}', values: 0 0 0 1x20}
      - {series: 'zoneweave_dropped_total{instance="node", reason="search_past_ghosts"}', values: 0 0 0 1x20}
      - {series: 'zoneweave_dropped_total{instance="node", reason="invalid_input"}', values: 0+1x23}
    alert_rule_test:
      - {eval_time: 2m, alertname: ZoneweaveSearchesCutShort}
      - eval_time: 3m
        alertname: ZoneweaveSearchesCutShort
        exp_alerts:
          - exp_labels: {severity: warning, instance: node, reason: search_past_reach}
            exp_annotations: {summary: "Game code on node searched further than it can see: search_past_reach."}
          - exp_labels: {severity: warning, instance: node, reason: search_past_ghosts}
            exp_annotations: {summary: "Game code on node searched further than it can see: search_past_ghosts."}
      - {eval_time: 20m, alertname: ZoneweaveSearchesCutShort}

  # One node is cut off from 1m to 5m, and another keeps coming and going. A third was out only once.
  - interval: 15s
    input_series:
      - {series: 'zoneweave_unreachable{instance="cut"}', values: 0x3 1x15 0x12}
      - {series: 'zoneweave_unreachable{instance="flapping"}', values: 0x3 1 0 0 1 0 0 1 0 0 1 0x18}
      - {series: 'zoneweave_unreachable{instance="brief"}', values: 0x3 1 0x27}
    alert_rule_test:
      - {eval_time: 2m, alertname: ZoneweaveUnreachable}
      - eval_time: 3m
        alertname: ZoneweaveUnreachable
        exp_alerts:
          - exp_labels: {severity: critical, instance: cut}
            exp_annotations: {summary: "cut is cut off from nodes or gateways, and is out of service."}
          - exp_labels: {severity: critical, instance: flapping}
            exp_annotations: {summary: "flapping is cut off from nodes or gateways, and is out of service."}
      - {eval_time: 7m, alertname: ZoneweaveUnreachable}

  # A queue that clears within minutes is no reason to wake anybody.
  - interval: 1m
    input_series:
      - {series: 'zoneweave_login_queue{namespace="a", instance="one"}', values: 0 90 40 0 30x6}
      - {series: 'zoneweave_login_queue{namespace="a", instance="two"}', values: 0 0 0 0 12x6}
    alert_rule_test:
      - {eval_time: 8m, alertname: ZoneweaveLoginsQueued}
      - eval_time: 10m
        alertname: ZoneweaveLoginsQueued
        exp_alerts:
          - exp_labels: {severity: warning, namespace: a}
            exp_annotations: {summary: 42 logins are waiting for room.}

  # An entity on one node spawns without end from 3m. On another, `try_spawn` is refused.
  - interval: 1m
    input_series:
      - {series: 'zoneweave_hooks_undone_total{instance="one"}', values: 0 0 0 9 99}
      - {series: 'zoneweave_dropped_total{instance="one", reason="spawn"}', values: 0 0 0 9 99}
      - {series: 'zoneweave_dropped_total{instance="two", reason="spawn"}', values: 0 0 0 1 1}
    alert_rule_test:
      - {eval_time: 2m, alertname: ZoneweaveGameLimits}
      - eval_time: 4m
        alertname: ZoneweaveGameLimits
        exp_alerts:
          - exp_labels: {severity: warning, instance: one}
            exp_annotations: {summary: Game code on one has passed a limit on spawns or nesting.}
          - exp_labels: {severity: warning, instance: two, reason: spawn}
            exp_annotations: {summary: Game code on two has passed a limit on spawns or nesting.}

  # A partition loses its owner at 3m. One node's replies keep timing out, and another world's did once.
  - interval: 1m
    input_series:
      - {series: 'zoneweave_partitions_unowned{namespace="a", instance="gateway"}', values: 0 0 0 1x15}
      - {series: 'zoneweave_dropped_total{namespace="a", reason="unanswered"}', values: 0+2x15}
      - {series: 'zoneweave_dropped_total{namespace="b", reason="unanswered"}', values: 0 50x14}
    alert_rule_test:
      - {eval_time: 2m, alertname: ZoneweavePartitionsUnowned}
      - eval_time: 4m
        alertname: ZoneweavePartitionsUnowned
        exp_alerts:
          - exp_labels: {severity: critical, namespace: a}
            exp_annotations: {summary: 1 partitions run on no node.}
      - {eval_time: 9m, alertname: ZoneweaveRepliesUnanswered}
      - eval_time: 12m
        alertname: ZoneweaveRepliesUnanswered
        exp_alerts:
          - exp_labels: {severity: warning, namespace: a}
            exp_annotations: {summary: Commands keep failing because their replies do not come within 30 s.}

  # Each backup is due at 10m. World a's succeeds, b's fails, and c's has never succeeded. Namespace d
  # has no world.
  - interval: 5m
    input_series:
      - {series: 'up{job="zoneweave", namespace="a"}', values: 1x20}
      - {series: 'up{job="zoneweave", namespace="b"}', values: 1x20}
      - {series: 'up{job="zoneweave", namespace="c"}', values: 1x20}
      - {series: 'kube_cronjob_status_last_schedule_time{namespace="a", cronjob="world-backup"}', values: 1 1 600x18}
      - {series: 'kube_cronjob_status_last_successful_time{namespace="a", cronjob="world-backup"}', values: 9 9 9 700x17}
      - {series: 'kube_cronjob_status_last_schedule_time{namespace="b", cronjob="world-backup"}', values: 1 1 600x18}
      - {series: 'kube_cronjob_status_last_successful_time{namespace="b", cronjob="world-backup"}', values: 9x20}
      - {series: 'kube_cronjob_status_last_schedule_time{namespace="c", cronjob="world-backup"}', values: _ _ 600x18}
      - {series: 'kube_cronjob_status_last_schedule_time{namespace="d", cronjob="mail-backup"}', values: 600x20}
    alert_rule_test:
      - {eval_time: 65m, alertname: ZoneweaveBackupFailing}
      - eval_time: 75m
        alertname: ZoneweaveBackupFailing
        exp_alerts:
          - exp_labels: {severity: warning, namespace: b, cronjob: world-backup}
            exp_annotations: {summary: "world-backup was due over an hour ago, and has made no backup since."}
          - exp_labels: {severity: warning, namespace: c, cronjob: world-backup}
            exp_annotations: {summary: "world-backup was due over an hour ago, and has made no backup since."}
