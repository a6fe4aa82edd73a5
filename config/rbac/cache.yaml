# The cache controller.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: marline-cache
rules:
  - apiGroups: [marline.dev]
    resources: [cachetrackingpolicies]
    verbs: [get, list, watch]
  - apiGroups: [marline.dev]
    resources: [cachetrackingpolicies/status]
    verbs: [patch]
  # RBAC cannot narrow these verbs to metadata. marline patches only a label and an annotation.
  - apiGroups: [""]
    resources: [secrets, configmaps]
    verbs: [get, list, watch, patch]
  # For namespaceSelector.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: marline-cache
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: marline-cache}
subjects:
  - {kind: ServiceAccount, name: marline, namespace: marline-system}
