# payments is critical and may talk to ledger, so the endpoints of both go first, like those of kube-system.
apiVersion: v1
kind: Namespace
metadata:
  name: payments
  labels: {tier: critical}
---
apiVersion: v1
kind: Namespace
metadata:
  name: ledger
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: allow-ledger
  namespace: payments
spec:
  podSelector: {}
  policyTypes: [Egress]
  egress:
    - to:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: ledger}
---
apiVersion: marline.dev/v1alpha1
kind: PriorityNamespacePolicy
metadata:
  name: critical
spec:
  namespaces: [kube-system]
  namespaceSelector:
    matchLabels: {tier: critical}
  followNetworkPolicies: {maxNamespaces: 20}
