# The priority controller.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: marline-priority
rules:
  - apiGroups: [marline.dev]
    resources: [prioritynamespacepolicies]
    verbs: [get, list, watch]
  - apiGroups: [marline.dev]
    resources: [prioritynamespacepolicies/status]
    verbs: [patch]
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list, watch, patch]
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [list, watch]
  - apiGroups: [cilium.io]
    resources: [ciliumnetworkpolicies, ciliumclusterwidenetworkpolicies, ciliumendpointslices]
    verbs: [list, watch]
  # In whichever namespace Cilium runs. Add the name here if --cilium-config gives another.
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [cilium-config]
    verbs: [list, watch]
  # For Cilium's version, and the settings that its flags and variables give.
  - apiGroups: [apps]
    resources: [deployments]
    resourceNames: [cilium-operator]
    verbs: [list, watch]
  - apiGroups: [apps]
    resources: [daemonsets]
    resourceNames: [cilium]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: marline-priority
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: marline-priority}
subjects:
  - {kind: ServiceAccount, name: marline, namespace: marline-system}
---
# What --write-endpoint-slices needs besides. Without that flag, this role and its binding can be left out.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: marline-slice-writer
rules:
  - apiGroups: [cilium.io]
    resources: [ciliumendpoints]
    verbs: [list, watch]
  - apiGroups: [cilium.io]
    resources: [ciliumendpointslices]
    verbs: [get, create, patch, delete]
  # To learn which fields an entry has.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames: [ciliumendpoints.cilium.io, ciliumendpointslices.cilium.io]
    verbs: [list, watch]
  # To see when another pod of cilium-operator's takes the lead.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [cilium-operator-resource-lock]
    verbs: [list, watch]
  # To count them, for the steps of the rate limit.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: marline-slice-writer
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: marline-slice-writer}
subjects:
  - {kind: ServiceAccount, name: marline, namespace: marline-system}
