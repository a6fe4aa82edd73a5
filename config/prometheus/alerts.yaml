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
        - alert: MarlineNoEnvoys
          expr: max by (kind, resource_namespace, name) (marline_fleet_envoys) == 0
          for: 2m
          labels: {severity: critical}
          annotations:
            summary: "No Envoy of {{ $labels.kind }} {{ $labels.resource_namespace }}/{{ $labels.name }} is connected"
            description: Its pods are gone, and nothing is served, or they cannot reach marline's xDS port.
        # A short-lived certificate is overdue only in the last quarter of its life.
        - alert: MarlineCertificateExpiring
          expr: >-
            max by (kind, resource_namespace, name) (
              marline_certificate_expiry_timestamp_seconds - time()
              < clamp_max((marline_certificate_expiry_timestamp_seconds - marline_certificate_start_timestamp_seconds) / 4, 14 * 86400)
            )
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: "{{ $labels.kind }} {{ $labels.resource_namespace }}/{{ $labels.name }} expires soon, or has expired"
            description: Envoy goes on serving it, and clients refuse it once it has expired. Renew it.
        - alert: MarlineCertificateNotValid
          expr: >-
            max by (resource_namespace, name, reason)
            (marline_resource_warning{reason=~"CertificateNameMismatch|CertificateNotYetValid"}) == 1
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: "Clients refuse a certificate of ListenerSet {{ $labels.resource_namespace }}/{{ $labels.name }}"
            description: Its condition CertificateValid says why.
        - alert: MarlineServiceNotServed
          expr: max by (resource_namespace, name, reason) (marline_service_unserved{reason!="NoEnvoys"}) == 1
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: "Service {{ $labels.resource_namespace }}/{{ $labels.name }} is not served whole: {{ $labels.reason }}"
            description: Its condition marline.dev/Served says what to change.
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
            description: The network stays as it is, and no link, port or status changes.
