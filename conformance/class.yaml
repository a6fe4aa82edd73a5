# The class under test. Its Envoys are small, so that the suite fits on two cores.
apiVersion: marline.dev/v1alpha1
kind: EnvoyProfile
metadata: {name: conformance, namespace: marline-system}
spec:
  envoys:
    replicas: 1
    resources:
      requests: {cpu: 5m, memory: 32Mi}
    drainTime: 20s
---
apiVersion: gateway.networking.k8s.io/v1
kind: GatewayClass
metadata: {name: marline}
spec:
  controllerName: marline.dev/gateway
  parametersRef: {group: marline.dev, kind: EnvoyProfile, namespace: marline-system, name: conformance}
