# These add to Kubernetes' and Cozystack's own roles, and bind nobody. They leave out EnvoyFleets, which hold the
# grants, and every status, which records who holds a claim.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: marline-tenant-view
  labels:
    rbac.authorization.k8s.io/aggregate-to-view: "true"
    rbac.cozystack.io/aggregate-to-tenant-view: "true"
    rbac.cozystack.io/aggregate-to-tenant-use: "true"
rules:
  - apiGroups: [marline.dev]
    resources: [vpcpeerings, listenersets]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: marline-tenant-edit
  labels:
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.cozystack.io/aggregate-to-tenant-admin: "true"
    rbac.cozystack.io/aggregate-to-tenant-super-admin: "true"
rules:
  - apiGroups: [marline.dev]
    resources: [vpcpeerings, listenersets]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
