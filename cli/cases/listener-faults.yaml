# A fleet, a tenant that it serves, and a rival that it does not.
{apiVersion: v1, kind: Namespace, metadata: {name: edge}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: first, labels: {edge: allowed}}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: rival, labels: {edge: allowed}}}
---
apiVersion: v1
kind: Service
metadata: {name: envoy, namespace: edge}
spec:
  ports:
    - {name: http, port: 80, targetPort: 11080}
    - {name: https, port: 443, targetPort: 11443}
---
apiVersion: marline.dev/v1alpha1
kind: EnvoyFleet
metadata: {name: envoy, namespace: edge}
spec:
  serviceName: envoy
  protocols: [TCP, UDP]
  loadBalancerClass: marline.dev/edge
  grants:
    - {namespaceSelector: {matchLabels: {edge: allowed}}, hostnames: ["*.test"], ports: ["7000-7099"]}
---
{apiVersion: v1, kind: Service, metadata: {name: app, namespace: first}, spec: {ports: [{port: 80}]}}
---
apiVersion: marline.dev/v1alpha1
kind: ListenerSet
metadata: {name: site, namespace: first}
spec:
  fleet: {namespace: edge, name: envoy}
  listeners:
    - {name: web, protocol: HTTP, hostname: www.test, routes: [{backends: [{name: app, port: 80}]}]}
    - {name: db, protocol: TCP, port: 7001, backends: [{name: app, port: 80}]}
---
{apiVersion: v1, kind: Service, metadata: {name: app, namespace: rival}, spec: {ports: [{port: 80}]}}
---
apiVersion: v1
kind: Secret
metadata: {name: broken, namespace: rival}
stringData: {tls.crt: not-a-certificate, tls.key: not-a-key}
---
apiVersion: marline.dev/v1alpha1
kind: ListenerSet
metadata: {name: site, namespace: rival}
spec:
  fleet: {namespace: edge, name: envoy}
  listeners:
    - name: taken
      protocol: HTTP
      hostname: www.test
      routes: &app [{backends: [{name: app, port: 80}]}]
    - name: foreign
      protocol: HTTP
      hostname: bank.example
      routes: *app
    - name: secure
      protocol: HTTPS
      hostname: secure.test
      tls: {secretName: broken}
      routes: *app
    - name: wrong-port
      protocol: TCP
      port: 7002
      backends: [{name: app, port: 81}]
    - name: elsewhere
      protocol: TCP
      port: 7003
      backends: [{name: from-another-repository, port: 80}]
---
apiVersion: v1
kind: Service
metadata: {name: mixed, namespace: rival}
spec:
  type: LoadBalancer
  loadBalancerClass: marline.dev/edge
  ports:
    - {name: tcp, port: 7004}
    - {name: sctp, port: 7005, protocol: SCTP}
