# A shop behind a Gateway with Envoys of its own. Its certificate is not in Git.
apiVersion: gateway.networking.k8s.io/v1
kind: GatewayClass
metadata: {name: marline}
spec: {controllerName: marline.dev/gateway}
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: public, namespace: shop}
spec:
  gatewayClassName: marline
  listeners:
    - {name: http, protocol: HTTP, port: 80, hostname: "*.example.com"}
    - name: https
      protocol: HTTPS
      port: 443
      hostname: "*.example.com"
      tls: {certificateRefs: [{name: wildcard}]}
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: to-https, namespace: shop}
spec:
  parentRefs: [{name: public, sectionName: http}]
  rules:
    - filters: [{type: RequestRedirect, requestRedirect: {scheme: https, statusCode: 301}}]
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: store, namespace: shop}
spec:
  parentRefs: [{name: public, sectionName: https}]
  hostnames: [shop.example.com]
  rules:
    - backendRefs: [{name: web, port: 80}]
    - matches: [{path: {value: /api}}]
      filters: [{type: URLRewrite, urlRewrite: {path: {type: ReplacePrefixMatch, replacePrefixMatch: /}}}]
      backendRefs: [{name: api, port: 80, weight: 9}, {name: canary, namespace: lab, port: 80, weight: 1}]
    - matches: [{path: {value: /api}, headers: [{name: X-Canary, value: "a,b"}]}]
      backendRefs: [{name: canary, namespace: lab, port: 80}]
    - matches: [{path: {value: /api}, method: DELETE}]
    - matches:
        - path: {type: RegularExpression, value: '/item/\d+'}
          queryParams: [{name: v, value: a%20b}]
      backendRefs: [{name: api, port: 80}]
---
apiVersion: gateway.networking.k8s.io/v1beta1
kind: ReferenceGrant
metadata: {name: shop, namespace: lab}
spec:
  from: [{group: gateway.networking.k8s.io, kind: HTTPRoute, namespace: shop}]
  to: [{group: "", kind: Service}]
---
{apiVersion: v1, kind: Service, metadata: {name: web, namespace: shop}, spec: {ports: [{port: 80}]}}
---
{apiVersion: v1, kind: Service, metadata: {name: api, namespace: shop}, spec: {ports: [{port: 80}]}}
---
{apiVersion: v1, kind: Service, metadata: {name: canary, namespace: lab}, spec: {ports: [{port: 80}]}}
