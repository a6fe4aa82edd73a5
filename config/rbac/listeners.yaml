apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: marline-listeners
rules:
  - apiGroups: [marline.dev]
    resources: [envoyfleets, listenersets]
    verbs: [get, list, watch]
  - apiGroups: [marline.dev]
    resources: [envoyfleets/status, listenersets/status]
    verbs: [patch]
  # Backends, the ports of a fleet's Service, and the status of the Services that a fleet serves.
  - apiGroups: [""]
    resources: [services]
    verbs: [get, list, watch, patch]
  - apiGroups: [""]
    resources: [services/status]
    verbs: [patch]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list, watch]
  # Grants choose namespaces by their labels.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [list, watch]
  # Listeners' certificates and client CAs.
  - apiGroups: [""]
    resources: [secrets, configmaps]
    verbs: [get, list, watch]
  # Each fleet's -xds Secret, in the fleet's namespace.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create, patch, delete]
  # Each fleet's -claims ConfigMap, which records the ports that its Services hold.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [create, patch, delete]
  # The Envoys of a fleet with spec.envoys.
  - apiGroups: [""]
    resources: [services]
    verbs: [create, delete]
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [get, list, watch, create, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: marline-listeners
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: marline-listeners}
subjects:
  - {kind: ServiceAccount, name: marline, namespace: marline-system}
