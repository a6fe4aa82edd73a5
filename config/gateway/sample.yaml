# A site on a Gateway with Envoys of its own. docs/gateway.md adds HTTPS.
# It needs Gateway API's CRDs, so it is kept out of ../samples, which applies to a cluster without them.
#
# The platform team's side: the class, and how the Envoys of its Gateways run.
apiVersion: marline.dev/v1alpha1
kind: EnvoyProfile
metadata:
  name: default
  namespace: marline-system
spec:
  envoys:
    replicas: 2
  maxReplicas: 4
---
apiVersion: gateway.networking.k8s.io/v1
kind: GatewayClass
metadata:
  name: marline
spec:
  controllerName: marline.dev/gateway
  parametersRef: {group: marline.dev, kind: EnvoyProfile, namespace: marline-system, name: default}
---
# A tenant's side. Bring pods with the label app: blog, which listen on port 8080.
apiVersion: v1
kind: Namespace
metadata:
  name: blog
---
apiVersion: v1
kind: Service
metadata:
  name: blog
  namespace: blog
spec:
  selector: {app: blog}
  ports:
    - {name: http, port: 80, targetPort: 8080}
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata:
  name: web
  namespace: blog
spec:
  gatewayClassName: marline
  listeners:
    - {name: http, protocol: HTTP, port: 80, hostname: blog.example.com}
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata:
  name: blog
  namespace: blog
spec:
  parentRefs: [{name: web}]
  hostnames: [blog.example.com]
  rules:
    - name: feed
      matches: [{path: {type: Exact, value: /rss}}]
      filters:
        - type: RequestRedirect
          requestRedirect:
            path: {type: ReplaceFullPath, replaceFullPath: /feed.xml}
            statusCode: 301
    - name: pages
      backendRefs: [{name: blog, port: 80}]
