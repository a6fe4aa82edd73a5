# Without this role marline serves no Gateway API. It needs the role marline-listeners too.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: marline-gateway
rules:
  - apiGroups: [gateway.networking.k8s.io]
    resources:
      - gatewayclasses
      - gateways
      - listenersets
      - httproutes
      - grpcroutes
      - tlsroutes
      - tcproutes
      - udproutes
      - referencegrants
      - backendtlspolicies
    verbs: [list, watch]
  - apiGroups: [gateway.networking.k8s.io]
    resources:
      - gatewayclasses/status
      - gateways/status
      - listenersets/status
      - httproutes/status
      - grpcroutes/status
      - tlsroutes/status
      - tcproutes/status
      - udproutes/status
      - backendtlspolicies/status
    verbs: [patch]
  - apiGroups: [marline.dev]
    resources: [envoyprofiles]
    verbs: [list, watch]
  # To tell the deletion of an object from that of its CRD, which tears nothing down.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames:
      - envoyprofiles.marline.dev
      - gatewayclasses.gateway.networking.k8s.io
      - gateways.gateway.networking.k8s.io
      - listenersets.gateway.networking.k8s.io
      - httproutes.gateway.networking.k8s.io
      - grpcroutes.gateway.networking.k8s.io
      - tlsroutes.gateway.networking.k8s.io
      - tcproutes.gateway.networking.k8s.io
      - udproutes.gateway.networking.k8s.io
      - referencegrants.gateway.networking.k8s.io
      - backendtlspolicies.gateway.networking.k8s.io
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: marline-gateway
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: marline-gateway}
subjects:
  - {kind: ServiceAccount, name: marline, namespace: marline-system}
