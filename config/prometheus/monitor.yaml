apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: marline
  namespace: marline-system
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: marline}
  podMetricsEndpoints:
    - {port: http, path: /metrics}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: marline-envoys
  namespace: marline-system
spec:
  namespaceSelector: {any: true}
  selector:
    matchLabels: {app.kubernetes.io/name: marline-envoy}
  podMetricsEndpoints:
    - {port: metrics, path: /metrics}
