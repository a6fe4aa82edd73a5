# The whole operator with the slice writer on, and its guard. See docs/slice-writer.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../default
  - ../slice-guard
patches:
  - target: {kind: Deployment, name: marline}
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --write-endpoint-slices}
