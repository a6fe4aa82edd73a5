# Each VpcPeering has another fault.
{apiVersion: v1, kind: Namespace, metadata: {name: faults}}
---
apiVersion: v1
kind: List
items:
  - &vpc {apiVersion: kubeovn.io/v1, kind: Vpc, metadata: {name: anchor, labels: &owner {marline.dev/tenant: faults}}}
  - {<<: *vpc, metadata: {name: lonely, labels: *owner}}
  - {<<: *vpc, metadata: {name: overlap, labels: *owner}}
  - {<<: *vpc, metadata: {name: public, labels: *owner}}
  - {<<: *vpc, metadata: {name: pushy, labels: *owner}}
  - {<<: *vpc, metadata: {name: stray, labels: *owner}}
  - &subnet {apiVersion: kubeovn.io/v1, kind: Subnet, metadata: {name: anchor-net}, spec: {vpc: anchor, cidrBlock: 10.30.0.0/24, private: true}}
  - {<<: *subnet, metadata: {name: lonely-net}, spec: {vpc: lonely, cidrBlock: 10.31.0.0/24}}
  - {<<: *subnet, metadata: {name: overlap-net}, spec: {vpc: overlap, cidrBlock: 10.30.0.0/27, private: true}}
  - {<<: *subnet, metadata: {name: public-net}, spec: {vpc: public, cidrBlock: 198.18.0.0/24, private: true}}
  - {<<: *subnet, metadata: {name: pushy-net}, spec: {vpc: pushy, cidrBlock: 10.33.0.0/24, private: true}}
  - {<<: *subnet, metadata: {name: stray-net}, spec: {vpc: stray, cidrBlock: 10.34.0.0/24, private: true}}
---
apiVersion: marline.dev/v1alpha1
kind: VpcPeering
metadata: {name: anchor, namespace: faults}
spec:
  vpcName: anchor
  peers:
    - {tenantNamespace: faults, vpcName: overlap, optional: true}
    - {tenantNamespace: faults, vpcName: public, optional: true}
    - {tenantNamespace: faults, vpcName: pushy}
---
apiVersion: marline.dev/v1alpha1
kind: VpcPeering
metadata: {name: anchor-again, namespace: faults}
spec:
  vpcName: anchor
  peers:
    - {tenantNamespace: faults, vpcName: pushy, acceptCIDRs: [10.99.0.0/16]}
---
apiVersion: marline.dev/v1alpha1
kind: VpcPeering
metadata: {name: lonely, namespace: faults}
spec:
  vpcName: lonely
  peers:
    - {tenantNamespace: faults, vpcName: anchor}
    - {tenantNamespace: another-team, vpcName: theirs}
---
apiVersion: marline.dev/v1alpha1
kind: VpcPeering
metadata: {name: overlap, namespace: faults}
spec:
  vpcName: overlap
  peers:
    - {tenantNamespace: faults, vpcName: anchor}
---
apiVersion: marline.dev/v1alpha1
kind: VpcPeering
metadata: {name: public, namespace: faults}
spec:
  vpcName: public
  peers:
    - {tenantNamespace: faults, vpcName: anchor}
---
apiVersion: marline.dev/v1alpha1
kind: VpcPeering
metadata: {name: pushy, namespace: faults}
spec:
  vpcName: pushy
  peers:
    - tenantNamespace: faults
      vpcName: anchor
      subnets: [pushy-net, pushy-nte]
      transitTo: [0.0.0.0/0]
---
apiVersion: marline.dev/v1alpha1
kind: VpcPeering
metadata: {name: stray, namespace: faults}
spec:
  vpcName: stray
  gateways:
    - {name: firewall, addresses: [10.99.0.1]}
  routes:
    - {cidr: 192.0.2.0/24, nextHopIP: 10.99.0.2}
---
apiVersion: marline.dev/v1alpha1
kind: VpcPeering
metadata: {name: nowhere, namespace: faults}
spec: {vpcName: nowhere}
