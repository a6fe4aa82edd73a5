{{- if .Values.serviceMonitor.enabled }}
---
apiVersion: v1
kind: Service
metadata:
  name: marline-metrics
  namespace: {{ .Release.Namespace | quote }}
  labels: {app.kubernetes.io/name: marline}
spec:
  clusterIP: None
  # A replica that is not ready has the most to tell.
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: marline}
  ports:
    - {name: http, port: 8080, targetPort: http}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: marline
  namespace: {{ .Release.Namespace | quote }}
  labels: {{ toJson .Values.serviceMonitor.labels }}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: marline}
  endpoints:
    - {port: http, path: /metrics}
{{- /* The Envoys' Services face their clients, so their pods are scraped directly. */}}
{{- $labels := dict "metadata" (pick .Values.serviceMonitor "labels") }}
{{- include "marline.shipped" (dict "root" $ "file" "prometheus/monitor.yaml" "except" (list "marline") "with" $labels) }}
{{- end }}
{{- if .Values.alerts.enabled }}
{{- include "marline.shipped" (dict "root" $ "file" "prometheus/alerts.yaml" "with" (dict "metadata" (pick .Values.alerts "labels"))) }}
{{- end }}
{{- if .Values.dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: marline-dashboard
  namespace: {{ .Release.Namespace | quote }}
  labels: {{ toJson .Values.dashboard.labels }}
data:
  marline.json: {{ .Files.Get "files/grafana/dashboard.json" | quote }}
{{- end }}
