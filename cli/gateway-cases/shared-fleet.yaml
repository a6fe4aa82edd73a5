# One fleet, with a ListenerSet of marline's, a route on that, and a Gateway.
apiVersion: marline.dev/v1alpha1
kind: EnvoyFleet
metadata: {name: public, namespace: edge}
spec: {envoys: {}}
---
apiVersion: marline.dev/v1alpha1
kind: ListenerSet
metadata: {name: blog, namespace: edge}
spec:
  fleet: {name: public}
  listeners:
    - name: web
      protocol: HTTPS
      hostname: blog.example.com
      tls: {secretName: blog}
      routes:
        - {pathPrefix: /, backends: [{name: pages, port: 80}]}
        - {pathPrefix: /admin, backends: [{name: admin, port: 80}]}
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: solver, namespace: edge}
spec:
  parentRefs: [{group: marline.dev, kind: ListenerSet, name: blog, port: 80}]
  rules:
    - matches: [{path: {value: /.well-known/acme-challenge}}]
      backendRefs: [{name: admin, port: 80}]
---
apiVersion: gateway.networking.k8s.io/v1
kind: GatewayClass
metadata: {name: shared}
spec:
  controllerName: marline.dev/gateway
  parametersRef: {group: marline.dev, kind: EnvoyFleet, namespace: edge, name: public}
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: wiki, namespace: edge}
spec:
  gatewayClassName: shared
  allowedListeners: {namespaces: {from: Same}}
  listeners: [{name: http, protocol: HTTP, port: 80, hostname: wiki.example.org}]
---
apiVersion: gateway.networking.k8s.io/v1
kind: ListenerSet
metadata: {name: blog, namespace: edge}
spec:
  parentRef: {name: wiki}
  listeners: [{name: http, protocol: HTTP, port: 80, hostname: news.example.org}]
---
{apiVersion: v1, kind: Service, metadata: {name: pages, namespace: edge}, spec: {ports: [{port: 80}]}}
---
{apiVersion: v1, kind: Service, metadata: {name: admin, namespace: edge}, spec: {ports: [{port: 80}]}}
