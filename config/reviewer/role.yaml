# What `marline check --live` and the other commands read. Bind it to your CI's identity.
# It leaves out Secrets and ConfigMaps, so what depends on those is reported as not evaluated.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: marline-reviewer
rules:
  - apiGroups: [marline.dev]
    resources: [vpcpeerings, envoyfleets, envoyprofiles, listenersets, prioritynamespacepolicies, cachetrackingpolicies]
    verbs: [list]
  - apiGroups: [gateway.networking.k8s.io]
    resources:
      [gatewayclasses, gateways, listenersets, httproutes, grpcroutes, tlsroutes, tcproutes, udproutes, referencegrants, backendtlspolicies]
    verbs: [list]
  - apiGroups: [""]
    resources: [namespaces, pods, services]
    verbs: [list]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list]
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies, servicecidrs]
    verbs: [list]
  - apiGroups: [kubeovn.io]
    resources: [vpcs, subnets]
    verbs: [list]
  - apiGroups: [kubevirt.io]
    resources: [virtualmachines, virtualmachineinstances]
    verbs: [list]
  - apiGroups: [cilium.io]
    resources: [ciliumnetworkpolicies, ciliumclusterwidenetworkpolicies, ciliumendpointslices]
    verbs: [list]
  - apiGroups: [apps]
    resources: [deployments, daemonsets]
    resourceNames: [cilium-operator, cilium]
    verbs: [get]
