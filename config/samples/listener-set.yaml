# A tenant's side: a site with its redirect, a TCP port and a UDP port, on the fleet of envoy-fleet.yaml.
# It waits for a Secret shop-tls, with a certificate for www.shop.example.com.
apiVersion: v1
kind: Namespace
metadata:
  name: storefront
---
apiVersion: v1
kind: Service
metadata:
  name: shop
  namespace: storefront
spec:
  selector: {app: shop}
  ports:
    - {name: http, port: 80, targetPort: http}
    - {name: tcp, port: 5017, targetPort: tcp}
    - {name: udp, port: 53, protocol: UDP, targetPort: udp}
---
apiVersion: marline.dev/v1alpha1
kind: ListenerSet
metadata:
  name: shop
  namespace: storefront
spec:
  fleet: {namespace: marline-system, name: envoy}
  listeners:
    - name: web
      protocol: HTTPS
      hostname: www.shop.example.com
      tls: {secretName: shop-tls}
      routes:
        - backends: [{name: shop, port: 80}]
    - {name: db, protocol: TCP, port: 5017, backends: [{name: shop, port: 5017}]}
    - {name: dns, protocol: UDP, port: 53, backends: [{name: shop, port: 53}]}
---
# An ordinary Service, served on the fleet's address because of its class.
apiVersion: v1
kind: Service
metadata:
  name: game
  namespace: storefront
spec:
  type: LoadBalancer
  loadBalancerClass: marline.dev/public
  selector: {app: shop}
  ports:
    - {name: tcp, port: 5100, targetPort: tcp}
    - {name: udp, port: 5100, protocol: UDP, targetPort: udp}
