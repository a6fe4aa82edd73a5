# Two kube-ovn VPCs for the VpcPeering sample. The label marline.dev/tenant says which namespace owns each.
apiVersion: v1
kind: Namespace
metadata:
  name: tenant-acme
---
apiVersion: kubeovn.io/v1
kind: Vpc
metadata:
  name: hub
  labels: {marline.dev/tenant: tenant-acme}
spec:
  namespaces: [tenant-acme]
---
apiVersion: kubeovn.io/v1
kind: Subnet
metadata:
  name: hub-services
spec: {vpc: hub, cidrBlock: 10.0.0.0/27, provider: hub-services.tenant-acme.ovn, private: true}
---
apiVersion: kubeovn.io/v1
kind: Subnet
metadata:
  name: hub-internal
spec: {vpc: hub, cidrBlock: 10.0.0.32/27, provider: hub-internal.tenant-acme.ovn, private: true}
---
apiVersion: kubeovn.io/v1
kind: Vpc
metadata:
  name: spoke01
  labels: {marline.dev/tenant: tenant-acme}
spec:
  namespaces: [tenant-acme]
---
apiVersion: kubeovn.io/v1
kind: Subnet
metadata:
  name: spoke01-apps
spec: {vpc: spoke01, cidrBlock: 10.1.0.0/27, provider: spoke01-apps.tenant-acme.ovn, private: true}
