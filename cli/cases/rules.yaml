# Shared services by standing consent, a database port for one spoke, and two spokes through a firewall.
{apiVersion: v1, kind: Namespace, metadata: {name: platform}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {tier: tenant}}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: payments, labels: {tier: tenant}}}
---
apiVersion: v1
kind: List
items:
  - &vpc {apiVersion: kubeovn.io/v1, kind: Vpc, metadata: {name: shared, labels: {marline.dev/tenant: platform}}}
  - {<<: *vpc, metadata: {name: web, labels: {marline.dev/tenant: shop}}}
  - {<<: *vpc, metadata: {name: ledger, labels: {marline.dev/tenant: payments}}}
  - &subnet
    apiVersion: kubeovn.io/v1
    kind: Subnet
    metadata: {name: services}
    spec: {vpc: shared, cidrBlock: 10.30.0.0/27, excludeIps: [10.30.0.10], private: true}
  - {<<: *subnet, metadata: {name: front}, spec: {vpc: web, cidrBlock: 10.131.0.0/27, private: true}}
  - {<<: *subnet, metadata: {name: api}, spec: {vpc: ledger, cidrBlock: 10.132.0.0/27, private: true}}
  - {<<: *subnet, metadata: {name: db}, spec: {vpc: ledger, cidrBlock: 10.132.0.32/27, private: true}}
---
apiVersion: marline.dev/v1alpha1
kind: VpcPeering
metadata: {name: shared, namespace: platform}
spec:
  vpcName: shared
  gateways: [{name: firewall, addresses: [10.30.0.10]}]
  acceptPeers:
    - namespaceSelector: {matchLabels: {tier: tenant}}
      acceptCIDRs: [10.128.0.0/9]
      inbound: {default: Deny, allow: [{protocol: UDP, ports: ["53"]}]}
      allowTransit: {gateway: firewall, toPeers: true}
---
apiVersion: marline.dev/v1alpha1
kind: VpcPeering
metadata: {name: web, namespace: shop}
spec:
  vpcName: web
  peers:
    - {tenantNamespace: platform, vpcName: shared, inbound: {default: Deny}}
    - tenantNamespace: payments
      vpcName: ledger
      via: {tenantNamespace: platform, vpcName: shared}
      inbound: {default: Deny}
---
apiVersion: marline.dev/v1alpha1
kind: VpcPeering
metadata: {name: ledger, namespace: payments}
spec:
  vpcName: ledger
  peers:
    - {tenantNamespace: platform, vpcName: shared, subnets: [api], inbound: {default: Deny}}
    - tenantNamespace: shop
      vpcName: web
      via: {tenantNamespace: platform, vpcName: shared}
      inbound: {default: Deny, allow: [{subnets: [api], protocol: TCP, ports: ["443"]}]}
