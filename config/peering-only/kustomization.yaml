# The peering controller alone, with no right to any Secret outside marline-system.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../default
patches:
  - target: {kind: Deployment, name: marline}
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --controllers=peering}
  - target: {kind: ClusterRoleBinding, name: marline-(cache|gateway|listeners|priority|slice-writer)}
    patch: |
      $patch: delete
      kind: ClusterRoleBinding
      metadata: {name: any}
