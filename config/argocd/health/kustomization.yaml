# Adds one key for each kind, and one for Services, to argocd-cm, and leaves the others:
#   kubectl apply --server-side --field-manager=marline -k config/argocd/health
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: argocd
configMapGenerator:
  - name: argocd-cm
    options: {disableNameSuffixHash: true}
    files:
      - resource.customizations.health.marline.dev_CacheTrackingPolicy=health.lua
      - resource.customizations.health.marline.dev_EnvoyFleet=health.lua
      - resource.customizations.health.marline.dev_ListenerSet=health.lua
      - resource.customizations.health.marline.dev_PriorityNamespacePolicy=health.lua
      - resource.customizations.health.marline.dev_VpcPeering=health.lua
      - resource.customizations.health.Service=service.lua
