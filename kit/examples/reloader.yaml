# What the example operator needs: a namespace for its Lease, its rights, and (optionally) its policy.
apiVersion: v1
kind: Namespace
metadata:
  name: reloader
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: reloader
  namespace: reloader
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: reloader
  namespace: reloader
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create, get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: reloader
  namespace: reloader
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: reloader}
subjects:
  - {kind: ServiceAccount, name: reloader, namespace: reloader}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: reloader
rules:
  # The lean cache. It patches only to label what it reads.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, list, watch, patch]
  - apiGroups: [marline.dev]
    resources: [cachetrackingpolicies]
    verbs: [list, watch]
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [list, watch, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: reloader
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: reloader}
subjects:
  - {kind: ServiceAccount, name: reloader, namespace: reloader}
---
apiVersion: marline.dev/v1alpha1
kind: CacheTrackingPolicy
metadata:
  name: reloader
spec:
  consumer: reloader
  maxHeldBytes: 16Mi
