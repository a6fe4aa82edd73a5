# The platform team's side: the Service in front of some Envoys, and who may use them.
apiVersion: v1
kind: Service
metadata:
  name: envoy
  namespace: marline-system
spec:
  type: LoadBalancer
  selector: {app.kubernetes.io/name: envoy}
  # The two shared ports. marline adds the others.
  ports:
    - {name: http, port: 80, targetPort: 10080}
    - {name: https, port: 443, targetPort: 10443}
---
apiVersion: marline.dev/v1alpha1
kind: EnvoyFleet
metadata:
  name: envoy
  namespace: marline-system
spec:
  serviceName: envoy
  # List UDP only if your load balancer carries it beside TCP.
  protocols: [TCP, UDP]
  loadBalancerClass: marline.dev/public
  traffic:
    accessLog: {format: JSON}
  grants:
    - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: storefront}}
      hostnames: ["*.shop.example.com"]
      ports: ["53", "5000-5999"]
