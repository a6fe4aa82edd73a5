# No image is published: build one with hack/image, and name it here. The tag is the chart's appVersion if it is empty.
image:
  repository: marline
  tag: ""
imagePullSecrets: []
# For the Envoys that marline runs.
envoyImage: envoyproxy/envoy:distroless-v1.40.2

# What runs. A controller that is left out gets no rights.
controllers: [peering, listeners, priority, cache]
# Whether the listeners controller gets the rights to serve Gateway API.
gatewayAPI: true
# Experimental: read docs/slice-writer.md first.
writeEndpointSlices: false
# More of the flags in docs/operator.md, and more variables.
extraArgs: []
extraEnv: []

replicas: 2
# The limit allows for the cache's default budget.
resources:
  requests: {cpu: 50m, memory: 128Mi}
  limits: {memory: 512Mi}
nodeSelector: {kubernetes.io/os: linux}
tolerations: []
priorityClassName: ""

# Turn this off only if something else keeps the CRDs up to date.
crds: true
# The roles that let tenants use marline's kinds.
tenantRoles: true

# An EnvoyFleet in the release's namespace, whose Envoys marline runs. `spec` is the fleet's own.
fleet:
  enabled: false
  name: public
  spec:
    envoys: {}

# A GatewayClass, with an EnvoyProfile whose spec is `profile`. It needs Gateway API's CRDs.
gatewayClass:
  enabled: false
  name: marline
  profile: {}

# These two need the Prometheus Operator's CRDs. Its Prometheus may choose them by their `labels`.
serviceMonitor:
  enabled: false
  labels: {}
alerts:
  enabled: false
  labels: {}
# A ConfigMap for the sidecar of Grafana's chart.
dashboard:
  enabled: false
  labels: {grafana_dashboard: "1"}

# For the operator, and the Envoys in the release's namespace.
networkPolicies:
  enabled: false
  # The only namespace that may scrape their metrics.
  monitoringNamespace: monitoring
