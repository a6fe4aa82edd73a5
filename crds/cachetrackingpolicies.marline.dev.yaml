# Generated from api/ by `marline crds --output-dir crds`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: ServerSideApply=true,Prune=false,Delete=false
  name: cachetrackingpolicies.marline.dev
spec:
  group: marline.dev
  names:
    categories:
    - marline
    kind: CacheTrackingPolicy
    plural: cachetrackingpolicies
    shortNames:
    - ctp
    singular: cachetrackingpolicy
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.consumer
      name: Consumer
      type: string
    - jsonPath: .status.tracked
      name: Tracked
      type: integer
    - jsonPath: .status.untracked
      name: Untracked
      type: integer
    - jsonPath: .status.conditions[?(@.type=='Ready')].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=='Ready')].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.heldBytes
      name: Held-Bytes
      priority: 1
      type: integer
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          Which Secrets and ConfigMaps an operator holds in memory. marline labels those
          that the rules choose, takes its labels off again, and never writes their data.
        properties:
          spec:
            description: "Whose cache, and what it holds. One policy governs a consumer: the first by name."
            properties:
              alsoTrackLabels:
                description: "Label keys that others set and that also mean \"hold whole\", whatever their value. Omitted: none."
                items:
                  maxLength: 317
                  pattern: >-
                    ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                  type: string
                maxItems: 4
                type: array
                x-kubernetes-list-type: set
              consumer:
                default: marline
                description: "Whose cache this steers. For any consumer but marline, marline only applies the track rules and counts; an operator built on marline-kit reads the other fields itself. Omitted: marline."
                maxLength: 63
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                type: string
              label:
                description: "The label that means \"hold this object whole\". Omitted: the key is tracked-by.marline.dev/ and the consumer's name, and the value is \"true\"."
                properties:
                  key:
                    description: Its key.
                    maxLength: 317
                    pattern: >-
                      ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                    type: string
                  value:
                    description: "Its value. Omitted: \"true\"."
                    maxLength: 63
                    pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                    type: string
                required:
                - key
                type: object
              labelOnRead:
                description: "If false, an object is never labelled because it was read. Omitted: true."
                type: boolean
              maxHeldBytes:
                description: "The most memory that whole objects may take, Secrets and ConfigMaps together, in bytes or as a size such as 64Mi. Past it, what is unused goes first and reads go to the API server. Omitted: 64Mi."
                maxLength: 21
                minimum: 0.0
                pattern: ^[0-9]{1,15}(\.[0-9]{1,3})?([KMGT]i|[kMGT])?$
                x-kubernetes-int-or-string: true
              track:
                description: "Objects to label ahead of use: those that any one rule matches. Omitted: none."
                items:
                  description: Chooses objects of one kind. Every field that is set must match.
                  properties:
                    kind:
                      description: Secret or ConfigMap.
                      enum:
                      - Secret
                      - ConfigMap
                      type: string
                    names:
                      description: "The names that it may have. Omitted: any."
                      items:
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        type: string
                      maxItems: 256
                      minItems: 1
                      type: array
                      x-kubernetes-list-type: set
                    namespaceSelector:
                      description: "The labels that its namespace must have. Omitted or empty: any."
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
                      description: "The namespaces that the object may be in. Omitted: any."
                      items:
                        maxLength: 63
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                        type: string
                      maxItems: 256
                      minItems: 1
                      type: array
                      x-kubernetes-list-type: set
                    selector:
                      description: "The labels that it must have, not counting those that marline set. Omitted or empty: any."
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
                  required:
                  - kind
                  type: object
                  x-kubernetes-validations:
                  - message: a rule needs at least one of namespaces, namespaceSelector, selector and names
                    rule: >-
                      has(self.namespaces) || has(self.namespaceSelector) || has(self.selector) ||
                      has(self.names)
                maxItems: 32
                type: array
            type: object
          status:
            default:
              observedGeneration: -1
            description: >-
              What marline made of the policy. Unless the spec changes, the figures refresh
              at most twice a minute.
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
              heldBytes:
                description: >-
                  The estimated memory that whole objects take in the leading replica. Only for
                  marline's own cache.
                minimum: 0.0
                type: integer
              observedGeneration:
                description: >-
                  The metadata.generation that this status describes; -1 until marline has seen
                  the object.
                format: int64
                type: integer
              tracked:
                description: >-
                  How many Secrets and ConfigMaps have the label or one of alsoTrackLabels,
                  whoever set it.
                minimum: 0.0
                type: integer
              untracked:
                description: How many have none of them.
                minimum: 0.0
                type: integer
            type: object
        required:
        - spec
        title: CacheTrackingPolicy
        type: object
    served: true
    storage: true
    subresources:
      status: {}
