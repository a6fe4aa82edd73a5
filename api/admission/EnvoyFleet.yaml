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
