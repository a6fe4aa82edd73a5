# The whole operator. See docs/install.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../crds
  - ../rbac
  - ../operator
  - ../webhooks
