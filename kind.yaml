# A cluster for development: `kind create cluster --config kind.yaml`, then `tilt up`.
# Where no image can be pulled, use `hack/kind up`.
kind: Cluster
apiVersion: kind.x-k8s.io/v1alpha4
name: marline
nodes:
  - role: control-plane
    image: kindest/node:v1.34.3@sha256:08497ee19eace7b4b5348db5c6a1591d7752b164530a36f855cb0f2bdcbadd48
