# List this under `components`, and marline's references follow namePrefix, nameSuffix and namespace.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
configurations: [references.yaml]
