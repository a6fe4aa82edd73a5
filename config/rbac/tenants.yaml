# These bind nobody, and the first two add to Kubernetes' and Cozystack's own roles. All leave out EnvoyFleets, which
# hold the grants, GatewayClasses, and every status, which records who holds a claim.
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
    resources: [vpcpeerings, listenersets, envoyprofiles]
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
---
# Other controllers act on Gateway API's kinds too, so these two add to no role. Bind them in a tenant's namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: marline-tenant-routes
rules:
  - apiGroups: [gateway.networking.k8s.io]
    resources: [httproutes, grpcroutes, tlsroutes, tcproutes, udproutes, backendtlspolicies]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
  - apiGroups: [gateway.networking.k8s.io]
    resources: [gateways, listenersets, referencegrants]
    verbs: [get, list, watch]
---
# Never bind this where a GatewayClass has its EnvoyProfile, which chooses the image for all of the class's Gateways.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: marline-tenant-gateways
rules:
  - apiGroups: [gateway.networking.k8s.io]
    resources: [gateways, listenersets, referencegrants]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
  - apiGroups: [marline.dev]
    resources: [envoyprofiles]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
