# Generated from api/ by `marline crds --output-dir crds`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: ServerSideApply=true,Prune=false,Delete=false
  name: prioritynamespacepolicies.marline.dev
spec:
  group: marline.dev
  names:
    categories:
    - marline
    kind: PriorityNamespacePolicy
    plural: prioritynamespacepolicies
    shortNames:
    - pnp
    singular: prioritynamespacepolicy
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.prioritized
      name: Namespaces
      type: integer
    - jsonPath: .status.writer
      name: Writer
      type: string
    - jsonPath: .status.conditions[?(@.type=='Ready')].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=='Ready')].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          Namespaces whose CiliumEndpointSlices are written ahead of all others, so that
          their network policy is enforced promptly while other pods churn.
        properties:
          spec:
            description: >-
              The namespaces that go first. Names and selector add up, and so do several
              policies.
            properties:
              followNetworkPolicies:
                description: "Adds the namespaces that the network policies of the listed and selected ones allow traffic to or from. Write {} for the default limit. Omitted: network policies are not followed."
                properties:
                  maxNamespaces:
                    default: 20
                    description: "The most namespaces to add. Past it, the first by name are added and the policy is Stalled. Omitted: 20."
                    maximum: 256.0
                    minimum: 1.0
                    type: integer
                type: object
              namespaceSelector:
                description: "Namespaces by their labels. It may not be empty. Omitted: only those that are listed."
                properties:
                  matchExpressions:
                    description: "Further requirements on labels. Omitted: none."
                    items:
                      description: One requirement on one label.
                      properties:
                        key:
                          description: The label's key.
                          maxLength: 317
                          pattern: >-
                            ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                          type: string
                        operator:
                          description: "How the label is tested: In, NotIn, Exists or DoesNotExist."
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          type: string
                        values:
                          description: The values for In and NotIn. Omit it for Exists and DoesNotExist.
                          items:
                            maxLength: 63
                            pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                            type: string
                          maxItems: 64
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                      x-kubernetes-validations:
                      - fieldPath: .values
                        message: In and NotIn need values; Exists and DoesNotExist take none
                        rule: >-
                          (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) >
                          0)
                    maxItems: 16
                    type: array
                  matchLabels:
                    additionalProperties:
                      maxLength: 63
                      pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                      type: string
                    description: "Labels that must have exactly these values. Omitted: none."
                    maxProperties: 16
                    type: object
                    x-kubernetes-validations:
                    - message: keys must be label keys, such as app or example.com/team
                      rule: self.all(key, !format.qualifiedName().validate(key).hasValue())
                type: object
                x-kubernetes-map-type: atomic
              namespaces:
                description: "Namespaces by name. One that does not exist yet is picked up when it appears. Omitted: only those that namespaceSelector matches."
                items:
                  maxLength: 63
                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                  type: string
                maxItems: 256
                type: array
                x-kubernetes-list-type: set
            type: object
            x-kubernetes-validations:
            - fieldPath: .namespaces
              message: give namespaces, namespaceSelector or both
              rule: >-
                (has(self.namespaces) && size(self.namespaces) > 0) ||
                has(self.namespaceSelector)
            - fieldPath: .namespaceSelector
              message: "an empty selector would make every namespace priority: give it a term"
              rule: "!has(self.namespaceSelector) || has(self.namespaceSelector.matchLabels) && size(self.namespaceSelector.matchLabels) > 0 || has(self.namespaceSelector.matchExpressions) && size(self.namespaceSelector.matchExpressions) > 0"
          status:
            default:
              observedGeneration: -1
            description: What marline made of the policy.
            properties:
              conditions:
                description: Ready, and Stalled while the owner must change something.
                items:
                  properties:
                    lastTransitionTime:
                      description: When the status last changed.
                      format: date-time
                      maxLength: 64
                      type: string
                    message:
                      description: Why, and what to change, for people.
                      maxLength: 4096
                      type: string
                    observedGeneration:
                      description: The metadata.generation that this was judged at.
                      format: int64
                      type: integer
                    reason:
                      description: Why, as a stable word for programs.
                      maxLength: 128
                      pattern: ^[A-Z][A-Za-z0-9]*$
                      type: string
                    status:
                      description: Whether it holds.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: What the condition is about.
                      maxLength: 316
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                maxItems: 32
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              namespaces:
                description: >-
                  The first 100 of the prioritized namespaces by name, each with the reason for
                  it.
                items:
                  description: A prioritized namespace.
                  properties:
                    name:
                      description: Its name.
                      maxLength: 63
                      type: string
                    reason:
                      description: "Why it was chosen: Listed, Selected or PolicyPeer."
                      enum:
                      - Listed
                      - Selected
                      - PolicyPeer
                      type: string
                    via:
                      description: For a PolicyPeer, the first network policy that names it.
                      maxLength: 352
                      type: string
                  required:
                  - name
                  - reason
                  type: object
                maxItems: 100
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              observedGeneration:
                description: >-
                  The metadata.generation that this status describes; -1 until marline has seen
                  the object.
                format: int64
                type: integer
              prioritized:
                description: How many of the namespaces that this policy chooses are annotated as priority.
                minimum: 0.0
                type: integer
              skippedPeers:
                description: >-
                  The first 100 network policies with a peer that means every namespace. Such a
                  peer is not followed; their other peers are.
                items:
                  maxLength: 352
                  type: string
                maxItems: 100
                type: array
              unmanaged:
                description: >-
                  The first 100 namespaces of the cluster that someone else annotated as
                  priority. marline never removes their annotation.
                items:
                  maxLength: 63
                  type: string
                maxItems: 100
                type: array
              writer:
                description: A writer of CiliumEndpointSlices that honours the annotation.
                enum:
                - CiliumOperator
                - Marline
                type: string
            type: object
        required:
        - spec
        title: PriorityNamespacePolicy
        type: object
    served: true
    storage: true
    subresources:
      status: {}
