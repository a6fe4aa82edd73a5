# A link needs both sides. The hub offers one port on one of its two subnets; the spoke offers all that it has.
apiVersion: marline.dev/v1alpha1
kind: VpcPeering
metadata:
  name: hub
  namespace: tenant-acme
spec:
  vpcName: hub
  peers:
    - tenantNamespace: tenant-acme
      vpcName: spoke01
      subnets: [hub-services]
      inbound:
        default: Deny
        allow:
          - {protocol: TCP, ports: ["5432"]}
          - {protocol: ICMP}
---
apiVersion: marline.dev/v1alpha1
kind: VpcPeering
metadata:
  name: spoke01
  namespace: tenant-acme
spec:
  vpcName: spoke01
  peers:
    - tenantNamespace: tenant-acme
      vpcName: hub
