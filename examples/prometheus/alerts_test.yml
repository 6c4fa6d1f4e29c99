# promtool test rules alerts_test.yml
rule_files: [alerts.yml]
evaluation_interval: 30s
tests:
  - name: each bad verdict fires after its wait, and resolves
    interval: 30s
    input_series:
      - {series: 'gale_topology_health{instance="n1", topology="failed", verdict="failed"}', values: 1x22 0x10}
      - {series: 'gale_topology_health{instance="n1", topology="crash_loop", verdict="crash_loop"}', values: 1x22 0x10}
      - {series: 'gale_topology_health{instance="n1", topology="sink_down", verdict="sink_down"}', values: 1x22 0x10}
      - {series: 'gale_topology_health{instance="n1", topology="source_down", verdict="source_down"}', values: 1x22 0x10}
      - {series: 'gale_topology_health{instance="n1", topology="stalled", verdict="stalled"}', values: 1x22 0x10}
      - {series: 'gale_topology_health{instance="n1", topology="failing", verdict="failing"}', values: 1x22 0x10}
      - {series: 'gale_topology_health{instance="n1", topology="withholding", verdict="withholding"}', values: 1x22 0x10}
      - {series: 'gale_topology_health{instance="n1", topology="short_of_workers", verdict="short_of_workers"}', values: 1x22 0x10}
      - {series: 'gale_topology_health{instance="n1", topology="below_guarantee", verdict="below_guarantee"}', values: 1x22 0x10}
      - {series: 'gale_topology_health{instance="n1", topology="starting", verdict="starting"}', values: 1x22 0x10}
      - {series: 'gale_topology_health{instance="n1", topology="healthy", verdict="healthy"}', values: 1x32}
      - {series: 'gale_topology_health{instance="n1", topology="paused", verdict="paused"}', values: 1x32}
      - {series: 'gale_topology_health{instance="n1", topology="finished", verdict="finished"}', values: 1x32}
    promql_expr_test:
      - eval_time: 30s
        expr: count by (alertname, topology, node, supervisor, instance) (ALERTS{alertstate="firing"})
        exp_samples:
          - {labels: '{alertname="GaleTopologyFailed", topology="failed"}', value: 1}
          - {labels: '{alertname="GaleTopologyWithholding", topology="withholding"}', value: 1}
      - eval_time: 90s
        expr: count by (alertname, topology, node, supervisor, instance) (ALERTS{alertstate="firing"})
        exp_samples:
          - {labels: '{alertname="GaleTopologyFailed", topology="failed"}', value: 1}
          - {labels: '{alertname="GaleTopologyCrashLoop", topology="crash_loop"}', value: 1}
          - {labels: '{alertname="GaleTopologyStalled", topology="stalled"}', value: 1}
          - {labels: '{alertname="GaleTopologyWithholding", topology="withholding"}', value: 1}
      - eval_time: 4m
        expr: count by (alertname, topology, node, supervisor, instance) (ALERTS{alertstate="firing"})
        exp_samples:
          - {labels: '{alertname="GaleTopologyFailed", topology="failed"}', value: 1}
          - {labels: '{alertname="GaleTopologyCrashLoop", topology="crash_loop"}', value: 1}
          - {labels: '{alertname="GaleTopologySinkDown", topology="sink_down"}', value: 1}
          - {labels: '{alertname="GaleTopologySourceDown", topology="source_down"}', value: 1}
          - {labels: '{alertname="GaleTopologyStalled", topology="stalled"}', value: 1}
          - {labels: '{alertname="GaleTopologyFailing", topology="failing"}', value: 1}
          - {labels: '{alertname="GaleTopologyWithholding", topology="withholding"}', value: 1}
      - eval_time: 11m
        expr: count by (alertname, topology, node, supervisor, instance) (ALERTS{alertstate="firing"})
        exp_samples:
          - {labels: '{alertname="GaleTopologyFailed", topology="failed"}', value: 1}
          - {labels: '{alertname="GaleTopologyCrashLoop", topology="crash_loop"}', value: 1}
          - {labels: '{alertname="GaleTopologySinkDown", topology="sink_down"}', value: 1}
          - {labels: '{alertname="GaleTopologySourceDown", topology="source_down"}', value: 1}
          - {labels: '{alertname="GaleTopologyStalled", topology="stalled"}', value: 1}
          - {labels: '{alertname="GaleTopologyFailing", topology="failing"}', value: 1}
          - {labels: '{alertname="GaleTopologyWithholding", topology="withholding"}', value: 1}
          - {labels: '{alertname="GaleTopologyShortOfWorkers", topology="short_of_workers"}', value: 1}
          - {labels: '{alertname="GaleTopologyBelowGuarantee", topology="below_guarantee"}', value: 1}
          - {labels: '{alertname="GaleTopologySlowToStart", topology="starting"}', value: 1}
      - eval_time: 12m
        expr: count by (alertname, topology, node, supervisor, instance) (ALERTS{alertstate="firing"})
        exp_samples: []

  - name: all nodes raise one alert, which an election does not reset
    interval: 30s
    input_series:
      - {series: 'gale_topology_health{instance="n1", topology="a", verdict="sink_down"}', values: 1 1 stale 1x8}
      - {series: 'gale_topology_health{instance="n2", topology="a", verdict="sink_down"}', values: 1 1 stale 1x8}
      - {series: 'gale_topology_health{instance="n3", topology="a", verdict="sink_down"}', values: 1 1 stale 1x8}
    promql_expr_test:
      - eval_time: 2m
        expr: count by (alertname, topology, node, supervisor, instance) (ALERTS{alertstate="firing"})
        exp_samples:
          - {labels: '{alertname="GaleTopologySinkDown", topology="a"}', value: 1}

  - name: one missed root, and one dead worker, wake nobody
    interval: 30s
    input_series:
      - {series: 'gale_topology_health{instance="n1", topology="a", verdict="below_guarantee"}', values: 0 1 1 1 0x20}
      - {series: 'gale_topology_health{instance="n1", topology="b", verdict="short_of_workers"}', values: 0 1 0x20}
    promql_expr_test:
      - eval_time: 90s
        expr: count by (alertname, topology, node, supervisor, instance) (ALERTS{alertstate="firing"})
        exp_samples: []
      - eval_time: 6m
        expr: count by (alertname, topology, node, supervisor, instance) (ALERTS{alertstate="firing"})
        exp_samples: []

  - name: bad verdicts that take turns
    interval: 30s
    input_series:
      - {series: 'gale_topology_health{instance="n1", topology="a", verdict="healthy"}', values: 1 0x40}
      - {series: 'gale_topology_health{instance="n1", topology="a", verdict="paused"}', values: 0x41}
      - {series: 'gale_topology_health{instance="n1", topology="b", verdict="healthy"}', values: 0x41}
      - {series: 'gale_topology_health{instance="n1", topology="b", verdict="paused"}', values: 1x41}
    promql_expr_test:
      - eval_time: 15m
        expr: count by (alertname, topology, node, supervisor, instance) (ALERTS{alertstate="firing"})
        exp_samples: []
      - eval_time: 16m
        expr: count by (alertname, topology, node, supervisor, instance) (ALERTS{alertstate="firing"})
        exp_samples:
          - {labels: '{alertname="GaleTopologyUnhealthy", topology="a"}', value: 1}

  - name: a status that no node gets
    interval: 30s
    input_series:
      - {series: 'gale_topology_available{instance="n1", topology="a"}', values: 0x12}
      - {series: 'gale_topology_available{instance="n2", topology="a"}', values: 0x12}
      - {series: 'gale_topology_available{instance="n1", topology="b"}', values: 0x12}
      - {series: 'gale_topology_available{instance="n2", topology="b"}', values: 1x12}
    promql_expr_test:
      - eval_time: 4m
        expr: count by (alertname, topology, node, supervisor, instance) (ALERTS{alertstate="firing"})
        exp_samples: []
      - eval_time: 5m
        expr: count by (alertname, topology, node, supervisor, instance) (ALERTS{alertstate="firing"})
        exp_samples:
          - {labels: '{alertname="GaleTopologyStatusMissing", topology="a"}', value: 1}

  - name: a node dies, then the quorum, then the last node
    interval: 30s
    input_series:
      - {series: 'gale_nimbus_node_up{instance="n1", node="n1"}', values: 1x15 stale}
      - {series: 'gale_nimbus_node_up{instance="n1", node="n3"}', values: 0x15 stale}
      - {series: 'gale_nimbus_node_up{instance="n2", node="n3"}', values: 0x7 stale}
      - {series: 'gale_nimbus_available{instance="n1"}', values: 1x7 0x7 stale}
      - {series: 'gale_nimbus_available{instance="n2"}', values: 1x7 stale}
      - {series: 'up{job="gale", instance="n1"}', values: 1x15 0x8}
      - {series: 'up{job="gale", instance="n3"}', values: 0x24}
      - {series: 'up{job="other", instance="x"}', values: 0x24}
    promql_expr_test:
      - eval_time: 90s
        expr: count by (alertname, topology, node, supervisor, instance) (ALERTS{alertstate="firing"})
        exp_samples: []
      - eval_time: 3m
        expr: count by (alertname, topology, node, supervisor, instance) (ALERTS{alertstate="firing"})
        exp_samples:
          - {labels: '{alertname="GaleNodeDown", node="n3"}', value: 1}
      - eval_time: 6m
        expr: count by (alertname, topology, node, supervisor, instance) (ALERTS{alertstate="firing"})
        exp_samples:
          - {labels: '{alertname="GaleNodeDown", node="n3"}', value: 1}
          - {labels: '{alertname="GaleNoLeader"}', value: 1}
      - eval_time: 11m
        expr: count by (alertname, topology, node, supervisor, instance) (ALERTS{alertstate="firing"})
        exp_samples:
          - {labels: '{alertname="GaleUnreachable"}', value: 1}

  - name: a supervisor dies and comes back
    interval: 30s
    input_series:
      - {series: 'gale_supervisor_up{instance="n1", supervisor="a"}', values: 1x12}
      - {series: 'gale_supervisor_up{instance="n1", supervisor="b"}', values: 1 0x6 1x4}
    promql_expr_test:
      - eval_time: 2m
        expr: count by (alertname, topology, node, supervisor, instance) (ALERTS{alertstate="firing"})
        exp_samples: []
      - eval_time: 3m
        expr: count by (alertname, topology, node, supervisor, instance) (ALERTS{alertstate="firing"})
        exp_samples:
          - {labels: '{alertname="GaleSupervisorDown", supervisor="b"}', value: 1}
      - eval_time: 5m
        expr: count by (alertname, topology, node, supervisor, instance) (ALERTS{alertstate="firing"})
        exp_samples: []

  - name: certificates with 60, 20 and 2 days left
    interval: 30s
    input_series:
      - {series: 'gale_certificate_expiry_timestamp_seconds{instance="n1", certificate="own"}', values: 5184000x2}
      - {series: 'gale_certificate_expiry_timestamp_seconds{instance="n2", certificate="own"}', values: 1728000x2}
      - {series: 'gale_certificate_expiry_timestamp_seconds{instance="n3", certificate="own"}', values: 172800x2}
    promql_expr_test:
      - eval_time: 1m
        expr: count by (alertname, topology, node, supervisor, instance) (ALERTS{alertstate="firing"})
        exp_samples:
          - {labels: '{alertname="GaleCertificateExpiresSoon", instance="n2"}', value: 1}
          - {labels: '{alertname="GaleCertificateExpiresSoon", instance="n3"}', value: 1}
          - {labels: '{alertname="GaleCertificateExpiring", instance="n3"}', value: 1}
    alert_rule_test:
      - eval_time: 1m
        alertname: GaleCertificateExpiring
        exp_alerts:
          - exp_labels: {severity: critical, instance: n3, certificate: own}
            exp_annotations:
              summary: The certificate (own) of n3 expires within 7 days
              description: Renew it with 'gale certs --renew'. A CA has to be replaced.
