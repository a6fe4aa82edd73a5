apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: marline
  namespace: marline-system
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: marline}
  policyTypes: [Ingress]
  ingress:
    # The webhooks. No selector can name the API server.
    - ports: [{port: 9443, protocol: TCP}]
    # xDS, for the other replicas and for Envoys in any namespace. Each must show a certificate.
    - ports: [{port: 18000, protocol: TCP}]
      from: [{namespaceSelector: {}}]
    - ports: [{port: 8080, protocol: TCP}]
      from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: monitoring}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: marline-envoys
  namespace: marline-system
spec:
  podSelector:
    matchExpressions: [{key: app.kubernetes.io/name, operator: In, values: [marline-envoy, envoy]}]
  policyTypes: [Ingress]
  ingress:
    # Tenants may claim any port, so all are open but that of the metrics, which name every tenant's routes.
    - ports:
        - {port: 1, endPort: 10900, protocol: TCP}
        - {port: 10902, endPort: 65535, protocol: TCP}
        - {port: 1, endPort: 65535, protocol: UDP}
    - ports: [{port: 10901, protocol: TCP}]
      from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: monitoring}
