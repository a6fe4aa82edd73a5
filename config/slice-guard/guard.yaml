# From Cilium 1.19, a cilium-operator with slices off deletes all CiliumEndpointSlices whenever it gets a new leader.
# This refuses that one request. Its deletes of single slices, and anyone else's of any, go through.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: marline-slice-guard
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [cilium.io]
        apiVersions: ["*"]
        resources: [ciliumendpointslices]
        operations: [DELETE]
  matchConditions:
    # In any namespace. Change this if the name of its ServiceAccount does not contain cilium-operator.
    - name: sent-by-cilium-operator
      expression: request.userInfo.username.matches('^system:serviceaccount:[^:]+:.*cilium-operator')
  validations:
    # Admission sees the deletion of a collection as a DELETE without a name.
    - expression: has(request.name) && request.name != ''
      reason: Forbidden
      message: >-
        marline writes the CiliumEndpointSlices and Cilium's agents read them, so cilium-operator may not delete them all;
        if neither is so any longer, delete the ValidatingAdmissionPolicy marline-slice-guard and its binding
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: marline-slice-guard
spec:
  policyName: marline-slice-guard
  validationActions: [Deny]
