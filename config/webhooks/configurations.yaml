# Both webhooks fail open, so an operator that is down blocks nothing. The operator fills in each caBundle.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: marline
webhooks:
  - name: overlap.marline.dev
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Ignore
    timeoutSeconds: 5
    clientConfig:
      service: {namespace: marline-system, name: marline-webhook, path: /validate}
    rules:
      - apiGroups: [marline.dev]
        apiVersions: [v1alpha1]
        resources: [vpcpeerings]
        operations: [CREATE, UPDATE]
      - apiGroups: [kubeovn.io]
        apiVersions: [v1]
        resources: [subnets]
        operations: [CREATE, UPDATE]
    matchConditions:
      # marline's own writes to a Subnet change neither of these.
      - name: moves-a-network
        expression: >-
          oldObject == null || request.resource.resource != 'subnets'
          || object.?spec.?cidrBlock != oldObject.?spec.?cidrBlock || object.?spec.?vpc != oldObject.?spec.?vpc
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: marline
webhooks:
  - name: guest-routes.marline.dev
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Ignore
    timeoutSeconds: 5
    # Another webhook may add a network after this one has run.
    reinvocationPolicy: IfNeeded
    clientConfig:
      service: {namespace: marline-system, name: marline-webhook, path: /guest-routes}
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [pods]
        operations: [CREATE]
    matchConditions:
      - name: has-multus-networks
        expression: >-
          has(object.metadata.annotations) && ('k8s.v1.cni.cncf.io/networks' in object.metadata.annotations
          || 'v1.multus-cni.io/default-network' in object.metadata.annotations)
