# Every replica serves xDS.
apiVersion: v1
kind: Service
metadata:
  name: marline
  namespace: marline-system
spec:
  selector: {app.kubernetes.io/name: marline}
  ports:
    - {name: xds, port: 18000, targetPort: xds}
---
apiVersion: v1
kind: Service
metadata:
  name: marline-webhook
  namespace: marline-system
spec:
  selector: {app.kubernetes.io/name: marline}
  ports:
    - {name: https, port: 443, targetPort: webhook}
