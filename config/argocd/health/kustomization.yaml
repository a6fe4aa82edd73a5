# Adds one key for each kind of marline and of Gateway API, and one for Services, to argocd-cm, and leaves the others:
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
      - resource.customizations.health.marline.dev_EnvoyProfile=health.lua
      - resource.customizations.health.marline.dev_ListenerSet=health.lua
      - resource.customizations.health.marline.dev_PriorityNamespacePolicy=health.lua
      - resource.customizations.health.marline.dev_VpcPeering=health.lua
      - resource.customizations.health.Service=service.lua
      - resource.customizations.health.gateway.networking.k8s.io_BackendTLSPolicy=gateway.lua
      - resource.customizations.health.gateway.networking.k8s.io_GRPCRoute=gateway.lua
      - resource.customizations.health.gateway.networking.k8s.io_Gateway=gateway.lua
      - resource.customizations.health.gateway.networking.k8s.io_GatewayClass=gateway.lua
      - resource.customizations.health.gateway.networking.k8s.io_HTTPRoute=gateway.lua
      - resource.customizations.health.gateway.networking.k8s.io_ListenerSet=gateway.lua
      - resource.customizations.health.gateway.networking.k8s.io_TCPRoute=gateway.lua
      - resource.customizations.health.gateway.networking.k8s.io_TLSRoute=gateway.lua
      - resource.customizations.health.gateway.networking.k8s.io_UDPRoute=gateway.lua
