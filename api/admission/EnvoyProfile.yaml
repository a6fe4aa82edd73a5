- name: nothing at all
  spec: {}
- name: every field
  spec:
    envoys: {replicas: 3, resources: {limits: {memory: 2Gi}}, drainTime: 30s, service: {externalTrafficPolicy: Local}}
    traffic: {accessLog: {format: Text}, tlsShards: 16, shardRoutes: true}
    backendCIDRs: [10.0.0.0/8]
    maxReplicas: 4
    allowedMetadataPrefixes: [service.beta.kubernetes.io]
- name: a prefix with its slash
  spec: {allowedMetadataPrefixes: [example.com/]}
  refused: spec.allowedMetadataPrefixes[0]
- name: too many replicas allowed
  spec: {maxReplicas: 1001}
  refused: spec.maxReplicas
- name: a drain that is too short
  spec: {envoys: {drainTime: 1s}}
  refused: spec.envoys.drainTime
- name: no backend network at all
  spec: {backendCIDRs: []}
  refused: spec.backendCIDRs
