- name: only the Service
  spec: {serviceName: envoy}
- name: every field
  spec:
    serviceName: envoy
    grants:
      - namespaceSelector: {matchLabels: {team: shop}}
        hostnames: ["*.shop.example.com", shop.example.com]
        ports: ["53", "5000-5999", "65535"]
      - namespaceSelector: {}
    protocols: [TCP, UDP]
    addPorts: false
    externalPorts: {http: 8000, https: 6443}
    permitInsecure: false
    loadBalancerClass: marline.dev/public
    backendCIDRs: [10.244.0.0/16, "fd00::/64"]
- name: no Service
  spec: {addPorts: true}
  refused: serviceName
- name: a grant to nobody in particular
  spec: {serviceName: envoy, grants: [{ports: ["53"]}]}
  refused: namespaceSelector
- name: an empty list of hostnames, which would read as any
  spec: {serviceName: envoy, grants: [{namespaceSelector: {}, hostnames: []}]}
  refused: spec.grants[0].hostnames
- name: a partial wildcard
  spec: {serviceName: envoy, grants: [{namespaceSelector: {}, hostnames: ["w*.example.com"]}]}
  refused: spec.grants[0].hostnames[0]
- name: a range that runs backwards
  spec: {serviceName: envoy, grants: [{namespaceSelector: {}, ports: ["6000-5000"]}]}
  refused: spec.grants[0].ports
- name: a port past 65535
  spec: {serviceName: envoy, grants: [{namespaceSelector: {}, ports: ["65536"]}]}
  refused: spec.grants[0].ports
- name: a port that is no number
  spec: {serviceName: envoy, grants: [{namespaceSelector: {}, ports: [dns]}]}
  refused: spec.grants[0].ports[0]
- name: no protocols
  spec: {serviceName: envoy, protocols: []}
  refused: spec.protocols
- name: SCTP
  spec: {serviceName: envoy, protocols: [SCTP]}
  refused: spec.protocols[0]
- name: external port 0
  spec: {serviceName: envoy, externalPorts: {https: 0}}
  refused: spec.externalPorts.https
- name: a backend range with host bits
  spec: {serviceName: envoy, backendCIDRs: [10.244.0.1/16]}
  refused: spec.backendCIDRs[0]
- name: Envoys and nothing else
  spec: {envoys: {}}
- name: every field of the Envoys and their traffic
  spec:
    envoys:
      replicas: 3
      resources: {requests: {cpu: 500m, memory: 256Mi}, limits: {cpu: 2, memory: 2Gi}}
      service: {type: NodePort, annotations: {example.com/pool: public}, externalTrafficPolicy: Local}
      image: registry.example.com/envoy:v1.40.2
      imagePullSecrets: [{name: registry}]
      nodeSelector: {example.com/role: edge}
      tolerations: [{key: edge, operator: Exists}]
      affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: zone, operator: Exists}]}]}}}
      topologySpreadConstraints: [{maxSkew: 1, topologyKey: zone, whenUnsatisfiable: DoNotSchedule}]
      priorityClassName: edge
      podLabels: {team: platform}
      podAnnotations: {example.com/note: "two\nlines"}
      drainTime: 5m
    traffic:
      accessLog: {format: Text}
      clientAddress: {proxyProtocolFrom: [10.20.0.0/24], forwardedHeadersFrom: ["2001:db8::/32"]}
      tracing: {endpoint: "otel-collector.observability:4317", samplePercent: 0.5}
      tlsShards: 256
- name: too little memory
  spec: {envoys: {resources: {limits: {memory: 64Mi}}}}
  refused: spec.envoys.resources.limits
- name: a request above its limit
  spec: {envoys: {resources: {requests: {cpu: "1.5"}, limits: {cpu: 1}}}}
  refused: spec.envoys.resources.requests
- name: memory in millibytes
  spec: {envoys: {resources: {limits: {memory: 512m}}}}
  refused: spec.envoys.resources.limits.memory
- name: a label that would leave the selector
  spec: {envoys: {podLabels: {marline.dev/envoys: other}}}
  refused: spec.envoys.podLabels
- name: a label with a space in its key
  spec: {envoys: {podLabels: {my team: a}}}
  refused: spec.envoys.podLabels
- name: a drain too short to move flows
  spec: {envoys: {drainTime: 5s}}
  refused: spec.envoys.drainTime
- name: an image with a flag in it
  spec: {envoys: {image: "envoy --help"}}
  refused: spec.envoys.image
- name: a traffic policy with no nodes
  spec: {envoys: {service: {type: ClusterIP, externalTrafficPolicy: Local}}}
  refused: spec.envoys.service.externalTrafficPolicy
- name: an ExternalName
  spec: {envoys: {service: {type: ExternalName}}}
  refused: spec.envoys.service.type
- name: an unknown log format
  spec: {envoys: {}, traffic: {accessLog: {format: json}}}
  refused: spec.traffic.accessLog.format
- name: a proxy with host bits
  spec: {envoys: {}, traffic: {clientAddress: {proxyProtocolFrom: [10.0.0.1/8]}}}
  refused: spec.traffic.clientAddress.proxyProtocolFrom[0]
- name: a collector as a URL
  spec: {envoys: {}, traffic: {tracing: {endpoint: "http://otel:4317"}}}
  refused: spec.traffic.tracing.endpoint
- name: more than every request
  spec: {envoys: {}, traffic: {tracing: {endpoint: "otel:4317", samplePercent: 101}}}
  refused: spec.traffic.tracing.samplePercent
- name: no shards
  spec: {envoys: {}, traffic: {tlsShards: 0}}
  refused: spec.traffic.tlsShards
