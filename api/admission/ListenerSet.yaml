- name: every protocol
  spec:
    fleet: {namespace: marline-system, name: envoy}
    listeners:
      - name: web
        protocol: HTTPS
        hostname: "*.shop.example.com"
        tls: {secretName: shop-tls, clientCAConfigMapName: staff}
        routes:
          - backends: [{name: shop, port: 80, weight: 9}, {name: canary, port: 80, weight: 0}]
          - {pathPrefix: /.well-known/, permitInsecure: true, timeout: 1m30s, backends: [{name: acme, port: 80}]}
      - {name: any, protocol: HTTP, port: 8080, routes: [{backends: [{name: shop, port: 80}]}]}
      - name: db
        protocol: TLS
        hostname: db.shop.example.com
        tls: {mode: Passthrough}
        idleTimeout: 8h
        backends: [{name: db, port: 5432}]
      - {name: dns, protocol: UDP, port: 53, backends: [{name: dns, port: 53}]}
      - {name: dns-tcp, protocol: TCP, port: 53, backends: [{name: dns, port: 53}]}
- name: no listeners
  spec: {fleet: {name: envoy}, listeners: []}
  refused: spec.listeners
- name: one name twice
  spec:
    fleet: {name: envoy}
    listeners:
      - {name: a, protocol: TCP, port: 5000, backends: [{name: a, port: 80}]}
      - {name: a, protocol: TCP, port: 5001, backends: [{name: a, port: 80}]}
  refused: spec.listeners
- name: a port past 65535
  spec:
    fleet: {name: envoy}
    listeners: [{name: a, protocol: TCP, port: 70000, backends: [{name: a, port: 80}]}]
  refused: spec.listeners[0].port
- name: port 0
  spec:
    fleet: {name: envoy}
    listeners: [{name: a, protocol: TCP, port: 0, backends: [{name: a, port: 80}]}]
  refused: spec.listeners[0].port
- name: TCP with no port
  spec:
    fleet: {name: envoy}
    listeners: [{name: a, protocol: TCP, backends: [{name: a, port: 80}]}]
  refused: spec.listeners[0].port
- name: SCTP
  spec:
    fleet: {name: envoy}
    listeners: [{name: a, protocol: SCTP, port: 5000, backends: [{name: a, port: 80}]}]
  refused: spec.listeners[0].protocol
- name: HTTP on the shared port with no hostname
  spec:
    fleet: {name: envoy}
    listeners: [{name: a, protocol: HTTP, routes: [{backends: [{name: a, port: 80}]}]}]
  refused: spec.listeners[0].hostname
- name: TLS with no hostname
  spec:
    fleet: {name: envoy}
    listeners: [{name: a, protocol: TLS, port: 5000, tls: {secretName: a}, backends: [{name: a, port: 80}]}]
  refused: spec.listeners[0].hostname
- name: UDP with a hostname
  spec:
    fleet: {name: envoy}
    listeners: [{name: a, protocol: UDP, port: 53, hostname: a.test, backends: [{name: a, port: 80}]}]
  refused: spec.listeners[0].hostname
- name: a hostname in capitals
  spec:
    fleet: {name: envoy}
    listeners: [{name: a, protocol: HTTP, hostname: A.test, routes: [{backends: [{name: a, port: 80}]}]}]
  refused: spec.listeners[0].hostname
- name: a wildcard alone
  spec:
    fleet: {name: envoy}
    listeners: [{name: a, protocol: HTTP, hostname: "*", routes: [{backends: [{name: a, port: 80}]}]}]
  refused: spec.listeners[0].hostname
- name: HTTPS with no tls
  spec:
    fleet: {name: envoy}
    listeners: [{name: a, protocol: HTTPS, hostname: a.test, routes: [{backends: [{name: a, port: 80}]}]}]
  refused: spec.listeners[0].tls
- name: HTTP with tls
  spec:
    fleet: {name: envoy}
    listeners: [{name: a, protocol: HTTP, hostname: a.test, tls: {secretName: a}, routes: [{backends: [{name: a, port: 80}]}]}]
  refused: spec.listeners[0].tls
- name: HTTPS passed through
  spec:
    fleet: {name: envoy}
    listeners: [{name: a, protocol: HTTPS, hostname: a.test, tls: {mode: Passthrough}, routes: [{backends: [{name: a, port: 80}]}]}]
  refused: spec.listeners[0].tls
- name: termination with no Secret
  spec:
    fleet: {name: envoy}
    listeners: [{name: a, protocol: TLS, hostname: a.test, tls: {}, backends: [{name: a, port: 80}]}]
  refused: spec.listeners[0].tls.secretName
- name: passthrough with a Secret
  spec:
    fleet: {name: envoy}
    listeners: [{name: a, protocol: TLS, hostname: a.test, tls: {mode: Passthrough, secretName: a}, backends: [{name: a, port: 80}]}]
  refused: spec.listeners[0].tls.secretName
- name: passthrough with client certificates
  spec:
    fleet: {name: envoy}
    listeners: [{name: a, protocol: TLS, hostname: a.test, tls: {mode: Passthrough, clientCAConfigMapName: a}, backends: [{name: a, port: 80}]}]
  refused: spec.listeners[0].tls.clientCAConfigMapName
- name: HTTP with no routes, for HTTPRoutes to attach to
  spec:
    fleet: {name: envoy}
    listeners: [{name: a, protocol: HTTP, hostname: a.test}]
- name: HTTP with backends beside its routes
  spec:
    fleet: {name: envoy}
    listeners: [{name: a, protocol: HTTP, hostname: a.test, routes: [{backends: [{name: a, port: 80}]}], backends: [{name: a, port: 80}]}]
  refused: spec.listeners[0].backends
- name: TCP with routes
  spec:
    fleet: {name: envoy}
    listeners: [{name: a, protocol: TCP, port: 5000, routes: [{backends: [{name: a, port: 80}]}], backends: [{name: a, port: 80}]}]
  refused: spec.listeners[0].routes
- name: TCP with no backends
  spec:
    fleet: {name: envoy}
    listeners: [{name: a, protocol: TCP, port: 5000}]
  refused: spec.listeners[0].backends
- name: the default path twice
  spec:
    fleet: {name: envoy}
    listeners: [{name: a, protocol: HTTP, hostname: a.test, routes: [{backends: [{name: a, port: 80}]}, {pathPrefix: /, backends: [{name: a, port: 80}]}]}]
  refused: spec.listeners[0].routes
- name: a path with a query
  spec:
    fleet: {name: envoy}
    listeners: [{name: a, protocol: HTTP, hostname: a.test, routes: [{pathPrefix: "/a?b", backends: [{name: a, port: 80}]}]}]
  refused: spec.listeners[0].routes[0].pathPrefix
- name: a relative path
  spec:
    fleet: {name: envoy}
    listeners: [{name: a, protocol: HTTP, hostname: a.test, routes: [{pathPrefix: api, backends: [{name: a, port: 80}]}]}]
  refused: spec.listeners[0].routes[0].pathPrefix
- name: a timeout with no unit
  spec:
    fleet: {name: envoy}
    listeners: [{name: a, protocol: HTTP, hostname: a.test, routes: [{timeout: "5", backends: [{name: a, port: 80}]}]}]
  refused: spec.listeners[0].routes[0].timeout
- name: no weight at all
  spec:
    fleet: {name: envoy}
    listeners: [{name: a, protocol: TCP, port: 5000, backends: [{name: a, port: 80, weight: 0}]}]
  refused: spec.listeners[0].backends
- name: a negative weight
  spec:
    fleet: {name: envoy}
    listeners: [{name: a, protocol: TCP, port: 5000, backends: [{name: a, port: 80, weight: -1}]}]
  refused: spec.listeners[0].backends[0].weight
- name: one backend twice
  spec:
    fleet: {name: envoy}
    listeners: [{name: a, protocol: TCP, port: 5000, backends: [{name: a, port: 80}, {name: a, port: 80}]}]
  refused: spec.listeners[0].backends
- name: sources, and a PROXY header
  spec: {fleet: {name: envoy}, listeners: [{name: a, protocol: TCP, port: 5000, backends: [{name: a, port: 1}], allowSourceCIDRs: [192.0.2.0/24, "2001:db8::/32"], sendProxyProtocol: true}]}
- name: no sources, which would read as any
  spec: {fleet: {name: envoy}, listeners: [{name: a, protocol: TCP, port: 5000, backends: [{name: a, port: 1}], allowSourceCIDRs: []}]}
  refused: spec.listeners[0].allowSourceCIDRs
- name: a source with no prefix length
  spec: {fleet: {name: envoy}, listeners: [{name: a, protocol: TCP, port: 5000, backends: [{name: a, port: 1}], allowSourceCIDRs: [192.0.2.1]}]}
  refused: spec.listeners[0].allowSourceCIDRs[0]
- name: a PROXY header on UDP
  spec: {fleet: {name: envoy}, listeners: [{name: a, protocol: UDP, port: 5000, backends: [{name: a, port: 1}], sendProxyProtocol: true}]}
  refused: spec.listeners[0].sendProxyProtocol
