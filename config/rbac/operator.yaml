# What the operator needs whichever controllers it runs. Each controller adds a file of its own.
apiVersion: v1
kind: Namespace
metadata:
  name: marline-system
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: marline
  namespace: marline-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: marline
  namespace: marline-system
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [marline]
    verbs: [get, update]
  # The certificate authority.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [marline-ca]
    verbs: [list, watch, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: marline
  namespace: marline-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: marline}
subjects:
  - {kind: ServiceAccount, name: marline, namespace: marline-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: marline
rules:
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create]
  # To tell the deletion of a resource from the deletion of its CRD.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames:
      - cachetrackingpolicies.marline.dev
      - envoyfleets.marline.dev
      - listenersets.marline.dev
      - prioritynamespacepolicies.marline.dev
      - vpcpeerings.marline.dev
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: marline
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: marline}
subjects:
  - {kind: ServiceAccount, name: marline, namespace: marline-system}
