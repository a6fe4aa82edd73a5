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
# Until you add grants, only marline-system may use this fleet. ../samples/envoy-fleet.yaml has one.
apiVersion: marline.dev/v1alpha1
kind: EnvoyFleet
metadata:
  name: envoy
  namespace: marline-system
spec:
  serviceName: envoy
