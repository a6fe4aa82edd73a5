# The peering controller and its webhooks. It reads no Secret but the operator's own.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: marline-peering
rules:
  - apiGroups: [marline.dev]
    resources: [vpcpeerings]
    verbs: [get, list, watch]
  - apiGroups: [marline.dev]
    resources: [vpcpeerings/status]
    verbs: [patch]
  - apiGroups: [kubeovn.io]
    resources: [vpcs, subnets]
    verbs: [get, list, watch, patch]
  - apiGroups: [networking.k8s.io]
    resources: [servicecidrs]
    verbs: [list, watch]
  # Guest routes.
  - apiGroups: [""]
    resources: [namespaces, pods]
    verbs: [list, watch]
  - apiGroups: [kubevirt.io]
    resources: [virtualmachines]
    verbs: [get, list, watch, patch]
  - apiGroups: [kubevirt.io]
    resources: [virtualmachineinstances]
    verbs: [list, watch]
  # To keep the caBundle current.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    resourceNames: [marline]
    verbs: [get, list, watch, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: marline-peering
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: marline-peering}
subjects:
  - {kind: ServiceAccount, name: marline, namespace: marline-system}
