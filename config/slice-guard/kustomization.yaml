# The guard alone, which must be in place before cilium-operator is turned off. See docs/slice-writer.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - guard.yaml
