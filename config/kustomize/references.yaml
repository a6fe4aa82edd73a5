# Kustomize changes a reference only if what it names is in the same build.
nameReference:
  - kind: Secret
    version: v1
    fieldSpecs:
      - {group: marline.dev, kind: ListenerSet, path: spec/listeners/tls/secretName}
      - {group: cert-manager.io, kind: Certificate, path: spec/secretName}
      - {group: gateway.networking.k8s.io, path: spec/listeners/tls/certificateRefs/name}
      - {group: gateway.networking.k8s.io, kind: Gateway, path: spec/tls/backend/clientCertificateRef/name}
  - kind: ConfigMap
    version: v1
    fieldSpecs:
      - {group: marline.dev, kind: ListenerSet, path: spec/listeners/tls/clientCAConfigMapName}
      - {group: gateway.networking.k8s.io, kind: BackendTLSPolicy, path: spec/validation/caCertificateRefs/name}
      - {group: gateway.networking.k8s.io, kind: Gateway, path: spec/tls/frontend/default/validation/caCertificateRefs/name}
      - {group: gateway.networking.k8s.io, kind: Gateway, path: spec/tls/frontend/perPort/tls/validation/caCertificateRefs/name}
  - kind: Service
    version: v1
    fieldSpecs:
      - {group: marline.dev, kind: EnvoyFleet, path: spec/serviceName}
      - {group: marline.dev, kind: ListenerSet, path: spec/listeners/backends/name}
      - {group: marline.dev, kind: ListenerSet, path: spec/listeners/routes/backends/name}
      - {group: gateway.networking.k8s.io, path: spec/rules/backendRefs/name}
      - {group: gateway.networking.k8s.io, path: spec/rules/filters/requestMirror/backendRef/name}
      - {group: gateway.networking.k8s.io, kind: BackendTLSPolicy, path: spec/targetRefs/name}
  - group: marline.dev
    kind: EnvoyFleet
    fieldSpecs:
      # The whole reference, so that its namespace follows too.
      - {group: marline.dev, kind: ListenerSet, path: spec/fleet}
      - {group: gateway.networking.k8s.io, kind: GatewayClass, path: spec/parametersRef}
  - group: marline.dev
    kind: EnvoyProfile
    fieldSpecs:
      - {group: gateway.networking.k8s.io, kind: GatewayClass, path: spec/parametersRef}
      - {group: gateway.networking.k8s.io, kind: Gateway, path: spec/infrastructure/parametersRef/name}
  - group: gateway.networking.k8s.io
    kind: GatewayClass
    fieldSpecs:
      - {group: gateway.networking.k8s.io, kind: Gateway, path: spec/gatewayClassName}
  - group: gateway.networking.k8s.io
    kind: Gateway
    fieldSpecs:
      - {group: gateway.networking.k8s.io, path: spec/parentRefs}
      - {group: gateway.networking.k8s.io, kind: ListenerSet, path: spec/parentRef}
  - group: kubeovn.io
    kind: Vpc
    fieldSpecs:
      - {group: kubeovn.io, kind: Subnet, path: spec/vpc}
      - {group: marline.dev, kind: VpcPeering, path: spec/vpcName}
      - {group: marline.dev, kind: VpcPeering, path: spec/peers/vpcName}
      - {group: marline.dev, kind: VpcPeering, path: spec/peers/via/vpcName}
  - group: kubeovn.io
    kind: Subnet
    fieldSpecs:
      - {group: marline.dev, kind: VpcPeering, path: spec/peers/subnets}
      - {group: marline.dev, kind: VpcPeering, path: spec/peers/inbound/allow/subnets}
      - {group: marline.dev, kind: VpcPeering, path: spec/acceptPeers/subnets}
      - {group: marline.dev, kind: VpcPeering, path: spec/acceptPeers/inbound/allow/subnets}
  - kind: Namespace
    version: v1
    fieldSpecs:
      - {group: kubeovn.io, kind: Vpc, path: metadata/labels/marline.dev\/tenant}
      - {group: kubeovn.io, path: spec/namespaces}
      - {group: marline.dev, kind: VpcPeering, path: spec/peers/tenantNamespace}
      - {group: marline.dev, kind: VpcPeering, path: spec/peers/via/tenantNamespace}
