# Alert rules for a Gale cluster. docs/health.md says how to load them, and what to do about each alert.
#
# Every node of nimbus serves the cluster's figures, so the rules drop the label instance, and a cluster raises
# each alert once. Give each cluster a job of its own, whose name begins with "gale".
groups:
  - name: gale-topologies
    rules:
      # last_over_time bridges a scrape that falls into an election, which would otherwise restart the wait.
      - alert: GaleTopologyFailed
        expr: max without (instance) (last_over_time(gale_topology_health{verdict="failed"}[1m])) == 1
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.topology }} has failed or halted"
          description: "Run 'gale status {{ $labels.topology }}'."
      - alert: GaleTopologyCrashLoop
        expr: max without (instance) (last_over_time(gale_topology_health{verdict="crash_loop"}[1m])) == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.topology }} is in a crash loop"
          description: "Run 'gale status {{ $labels.topology }}'."
      - alert: GaleTopologySinkDown
        expr: max without (instance) (last_over_time(gale_topology_health{verdict="sink_down"}[1m])) == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.topology }} cannot write to a sink's target"
          description: "Run 'gale status {{ $labels.topology }}'."
      - alert: GaleTopologySourceDown
        expr: max without (instance) (last_over_time(gale_topology_health{verdict="source_down"}[1m])) == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.topology }} cannot read a spout's source"
          description: "Run 'gale status {{ $labels.topology }}'."
      - alert: GaleTopologyStalled
        expr: max without (instance) (last_over_time(gale_topology_health{verdict="stalled"}[1m])) == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.topology }} has stalled"
          description: "Run 'gale status {{ $labels.topology }}'."
      - alert: GaleTopologyFailing
        expr: max without (instance) (last_over_time(gale_topology_health{verdict="failing"}[1m])) == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.topology }} has failing work that no level accounts for"
          description: "Run 'gale status {{ $labels.topology }}'."
      - alert: GaleTopologyWithholding
        expr: max without (instance) (last_over_time(gale_topology_health{verdict="withholding"}[1m])) == 1
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.topology }} withholds results"
          description: "Run 'gale status {{ $labels.topology }}'."
      - alert: GaleTopologyShortOfWorkers
        expr: max without (instance) (last_over_time(gale_topology_health{verdict="short_of_workers"}[1m])) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.topology }} is short of workers"
          description: "Run 'gale status {{ $labels.topology }}'."
      - alert: GaleTopologyBelowGuarantee
        expr: max without (instance) (last_over_time(gale_topology_health{verdict="below_guarantee"}[1m])) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.topology }} is below its guarantee"
          description: "Run 'gale status {{ $labels.topology }}'."
      - alert: GaleTopologySlowToStart
        expr: max without (instance) (last_over_time(gale_topology_health{verdict="starting"}[1m])) == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.topology }} has not started after 10 minutes"
          description: "Run 'gale status {{ $labels.topology }}'."
      # Bad verdicts that take turns may each stay within the wait of its own rule.
      - alert: GaleTopologyUnhealthy
        expr: |
          sum without (verdict) (max without (instance) (
            last_over_time(gale_topology_health{verdict=~"healthy|starting|paused|finished"}[1m])
          )) == 0
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.topology }} has had bad verdicts for 15 minutes"
          description: "Run 'gale status {{ $labels.topology }}'."
      - alert: GaleTopologyStatusMissing
        expr: max without (instance) (gale_topology_available) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Nimbus does not give the status of {{ $labels.topology }}"
          description: "Its figures are missing. Run 'gale status {{ $labels.topology }}'."

  - name: gale-cluster
    rules:
      - alert: GaleNoLeader
        expr: max without (instance) (gale_nimbus_available) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "No leader of nimbus answers"
          description: "No topology is judged, and none of their alerts can fire. Run 'gale node list'."
      - alert: GaleUnreachable
        expr: max without (instance) (up{job=~"gale.*"}) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "No target of the job {{ $labels.job }} can be scraped"
          description: "None of its other alerts can fire. Check the processes, the certificate and the credential."
      - alert: GaleNodeDown
        expr: min without (instance) (gale_nimbus_node_up) == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "The nimbus node {{ $labels.node }} is down, or is cut off from another"
          description: "Run 'gale node list'."
      - alert: GaleSupervisorDown
        expr: max without (instance) (last_over_time(gale_supervisor_up[1m])) == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "The supervisor {{ $labels.supervisor }} is down"
          description: "Run 'gale status'."
      - alert: GaleCertificateExpiresSoon
        expr: gale_certificate_expiry_timestamp_seconds - time() < 30 * 86400
        labels: {severity: warning}
        annotations:
          summary: "The certificate ({{ $labels.certificate }}) of {{ $labels.instance }} expires within 30 days"
          description: "Renew it with 'gale certs --renew'. A CA has to be replaced."
      - alert: GaleCertificateExpiring
        expr: gale_certificate_expiry_timestamp_seconds - time() < 7 * 86400
        labels: {severity: critical}
        annotations:
          summary: "The certificate ({{ $labels.certificate }}) of {{ $labels.instance }} expires within 7 days"
          description: "Renew it with 'gale certs --renew'. A CA has to be replaced."
