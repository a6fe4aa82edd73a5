# A dual-stack hub whose firewall carries a spoke's traffic, and a second spoke that is only peered.
{apiVersion: v1, kind: Namespace, metadata: {name: transit}}
---
apiVersion: v1
kind: List
items:
  - &vpc {apiVersion: kubeovn.io/v1, kind: Vpc, metadata: {name: core, labels: &owner {marline.dev/tenant: transit}}}
  - {<<: *vpc, metadata: {name: east, labels: *owner}}
  - {<<: *vpc, metadata: {name: west, labels: *owner}}
  - &subnet
    apiVersion: kubeovn.io/v1
    kind: Subnet
    metadata: {name: core-firewall}
    spec: {vpc: core, cidrBlock: "10.20.0.0/27,fd20::/64", provider: firewall.transit.ovn, private: true, excludeIps: [10.20.0.10]}
  - <<: *subnet
    metadata: {name: core-internal}
    spec: {vpc: core, cidrBlock: 10.20.0.32/27, provider: internal.transit.ovn, private: true}
  - <<: *subnet
    metadata: {name: east-apps}
    spec: {vpc: east, cidrBlock: "10.21.0.0/27,fd21::/64", provider: east.transit.ovn, private: true}
  - <<: *subnet
    metadata: {name: west-apps}
    spec: {vpc: west, cidrBlock: 10.22.0.0/27, provider: west.transit.ovn, private: true}
---
apiVersion: marline.dev/v1alpha1
kind: VpcPeering
metadata: {name: core, namespace: transit}
spec:
  vpcName: core
  gateways:
    - name: firewall
      addresses: [10.20.0.10]
      localTransit: {subnets: [core-internal], destinations: [198.51.100.0/24]}
  routes:
    - {cidr: 192.0.2.0/24, nextHopIP: 10.20.0.11}
  peers:
    - tenantNamespace: transit
      vpcName: east
      subnets: [core-firewall]
      allowTransit: {gateway: firewall, destinations: [0.0.0.0/0]}
    - {tenantNamespace: transit, vpcName: west}
---
apiVersion: marline.dev/v1alpha1
kind: VpcPeering
metadata: {name: east, namespace: transit}
spec:
  vpcName: east
  peers:
    - {tenantNamespace: transit, vpcName: core, transitTo: [203.0.113.0/24]}
---
apiVersion: marline.dev/v1alpha1
kind: VpcPeering
metadata: {name: west, namespace: transit}
spec:
  vpcName: west
  peers:
    - {tenantNamespace: transit, vpcName: core}
