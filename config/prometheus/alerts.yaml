# Without the Prometheus Operator, save what is under `spec` as a rule file.
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: marline
  namespace: marline-system
spec:
  groups:
    - name: marline
      rules:
        # Aggregated, so that an alert outlasts a change of leader.
        - alert: MarlineResourceStalled
          expr: max by (kind, resource_namespace, name, reason) (marline_resource_stalled{reason!="Rejected"}) == 1
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: "{{ $labels.kind }} {{ $labels.name }} is stalled: {{ $labels.reason }}"
            description: >-
              Its Ready condition says what to change: kubectl describe {{ $labels.kind }}.marline.dev
              {{ $labels.name }}{{ with $labels.resource_namespace }} -n {{ . }}{{ end }}
        - alert: MarlineEnvoyRejectedUpdate
          expr: max by (kind, resource_namespace, name) (marline_resource_stalled{reason="Rejected"}) == 1
          for: 2m
          labels: {severity: warning}
          annotations:
            summary: "An Envoy rejects part of {{ $labels.kind }} {{ $labels.resource_namespace }}/{{ $labels.name }}"
            description: >-
              It cannot bind a port or load a certificate. The EnvoyFleet's status.rejections says which, and
              Envoy's log says why.
        # No status can say this, as a controller writes nothing on a stale view.
        - alert: MarlineWatchBroken
          expr: max by (kind) (marline_watches_behind) > 0
          for: 5m
          labels: {severity: critical}
          annotations:
            summary: "marline cannot watch {{ $labels.kind }}"
            description: >-
              The controllers that read this kind write nothing, and their statuses may be out of date. The
              operator's log says why; check its roles and the API server.
        # Only with --write-endpoint-slices.
        - alert: MarlinePriorityQueueDelay
          expr: >-
            histogram_quantile(0.99, sum by (le) (rate(marline_ces_queue_delay_seconds_bucket{lane="fast"}[5m]))) > 1
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: "Priority endpoints wait {{ $value | humanizeDuration }} for their slice"
            description: Prioritize fewer namespaces, or raise --ces-rate-limits.
        # The rules above are silent without a leader.
        - alert: MarlineNoLeader
          expr: absent(marline_leader == 1)
          for: 5m
          labels: {severity: critical}
          annotations:
            summary: No replica of marline holds the Lease, or none is scraped
            description: The network stays as it is, but no change reaches it, and Envoy's endpoints grow stale.
