# Generated from api/ by `marline crds --output-dir crds`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: ServerSideApply=true,Prune=false,Delete=false
  name: envoyfleets.marline.dev
spec:
  group: marline.dev
  names:
    categories:
    - marline
    kind: EnvoyFleet
    plural: envoyfleets
    shortNames:
    - efleet
    singular: envoyfleet
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.serviceName
      name: Service
      type: string
    - jsonPath: .status.address
      name: Address
      type: string
    - jsonPath: .status.connectedEnvoys
      name: Envoys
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
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          Some Envoys behind one Service, and the namespaces that may put listeners on
          them. marline configures the Envoys and adds the Service's ports.
        properties:
          spec:
            description: The Service in front of the Envoys, and who may use them.
            properties:
              addPorts:
                default: true
                description: "Whether marline adds ports to the Service. If false, a listener's port must be on it already. Omitted: true."
                type: boolean
              backendCIDRs:
                description: "Where backends' addresses may lie. Omitted: anywhere but loopback, link-local and cloud metadata addresses, which are always refused."
                items:
                  maxLength: 49
                  type: string
                  x-kubernetes-validations:
                  - message: must be a CIDR with no host bits, such as 10.0.0.0/24 or fd00::/64
                    rule: isCIDR(self) && cidr(self).ip() == cidr(self).masked().ip()
                maxItems: 64
                minItems: 1
                type: array
                x-kubernetes-list-type: set
              envoys:
                description: "Has marline run the Envoys, with their Service and disruption budget. Omitted: you run them."
                properties:
                  affinity:
                    description: "As in a Pod. Omitted: none."
                    properties:
                      nodeAffinity:
                        description: As in a Pod.
                        properties:
                          preferredDuringSchedulingIgnoredDuringExecution:
                            description: As in a Pod.
                            items:
                              properties:
                                preference:
                                  description: As in a Pod.
                                  properties:
                                    matchExpressions:
                                      description: As in a Pod.
                                      items:
                                        properties:
                                          key:
                                            description: As in a Pod.
                                            maxLength: 317
                                            type: string
                                          operator:
                                            description: As in a Pod.
                                            maxLength: 317
                                            type: string
                                          values:
                                            description: As in a Pod.
                                            items:
                                              maxLength: 317
                                              type: string
                                            maxItems: 64
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      maxItems: 64
                                      type: array
                                    matchFields:
                                      description: As in a Pod.
                                      items:
                                        properties:
                                          key:
                                            description: As in a Pod.
                                            maxLength: 317
                                            type: string
                                          operator:
                                            description: As in a Pod.
                                            maxLength: 317
                                            type: string
                                          values:
                                            description: As in a Pod.
                                            items:
                                              maxLength: 317
                                              type: string
                                            maxItems: 64
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      maxItems: 64
                                      type: array
                                  type: object
                                weight:
                                  description: As in a Pod.
                                  format: int32
                                  type: integer
                              required:
                              - preference
                              - weight
                              type: object
                            maxItems: 64
                            type: array
                          requiredDuringSchedulingIgnoredDuringExecution:
                            description: As in a Pod.
                            properties:
                              nodeSelectorTerms:
                                description: As in a Pod.
                                items:
                                  properties:
                                    matchExpressions:
                                      description: As in a Pod.
                                      items:
                                        properties:
                                          key:
                                            description: As in a Pod.
                                            maxLength: 317
                                            type: string
                                          operator:
                                            description: As in a Pod.
                                            maxLength: 317
                                            type: string
                                          values:
                                            description: As in a Pod.
                                            items:
                                              maxLength: 317
                                              type: string
                                            maxItems: 64
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      maxItems: 64
                                      type: array
                                    matchFields:
                                      description: As in a Pod.
                                      items:
                                        properties:
                                          key:
                                            description: As in a Pod.
                                            maxLength: 317
                                            type: string
                                          operator:
                                            description: As in a Pod.
                                            maxLength: 317
                                            type: string
                                          values:
                                            description: As in a Pod.
                                            items:
                                              maxLength: 317
                                              type: string
                                            maxItems: 64
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      maxItems: 64
                                      type: array
                                  type: object
                                maxItems: 64
                                type: array
                            required:
                            - nodeSelectorTerms
                            type: object
                        type: object
                      podAffinity:
                        description: As in a Pod.
                        properties:
                          preferredDuringSchedulingIgnoredDuringExecution:
                            description: As in a Pod.
                            items:
                              properties:
                                podAffinityTerm:
                                  description: As in a Pod.
                                  properties:
                                    labelSelector:
                                      description: As in a Pod.
                                      properties:
                                        matchExpressions:
                                          description: As in a Pod.
                                          items:
                                            properties:
                                              key:
                                                description: As in a Pod.
                                                maxLength: 317
                                                type: string
                                              operator:
                                                description: As in a Pod.
                                                maxLength: 317
                                                type: string
                                              values:
                                                description: As in a Pod.
                                                items:
                                                  maxLength: 317
                                                  type: string
                                                maxItems: 64
                                                type: array
                                            required:
                                            - key
                                            - operator
                                            type: object
                                          maxItems: 64
                                          type: array
                                        matchLabels:
                                          additionalProperties:
                                            maxLength: 317
                                            type: string
                                          description: As in a Pod.
                                          maxProperties: 64
                                          type: object
                                      type: object
                                    matchLabelKeys:
                                      description: As in a Pod.
                                      items:
                                        maxLength: 317
                                        type: string
                                      maxItems: 64
                                      type: array
                                    mismatchLabelKeys:
                                      description: As in a Pod.
                                      items:
                                        maxLength: 317
                                        type: string
                                      maxItems: 64
                                      type: array
                                    namespaceSelector:
                                      description: As in a Pod.
                                      properties:
                                        matchExpressions:
                                          description: As in a Pod.
                                          items:
                                            properties:
                                              key:
                                                description: As in a Pod.
                                                maxLength: 317
                                                type: string
                                              operator:
                                                description: As in a Pod.
                                                maxLength: 317
                                                type: string
                                              values:
                                                description: As in a Pod.
                                                items:
                                                  maxLength: 317
                                                  type: string
                                                maxItems: 64
                                                type: array
                                            required:
                                            - key
                                            - operator
                                            type: object
                                          maxItems: 64
                                          type: array
                                        matchLabels:
                                          additionalProperties:
                                            maxLength: 317
                                            type: string
                                          description: As in a Pod.
                                          maxProperties: 64
                                          type: object
                                      type: object
                                    namespaces:
                                      description: As in a Pod.
                                      items:
                                        maxLength: 317
                                        type: string
                                      maxItems: 64
                                      type: array
                                    topologyKey:
                                      description: As in a Pod.
                                      maxLength: 317
                                      type: string
                                  required:
                                  - topologyKey
                                  type: object
                                weight:
                                  description: As in a Pod.
                                  format: int32
                                  type: integer
                              required:
                              - podAffinityTerm
                              - weight
                              type: object
                            maxItems: 64
                            type: array
                          requiredDuringSchedulingIgnoredDuringExecution:
                            description: As in a Pod.
                            items:
                              properties:
                                labelSelector:
                                  description: As in a Pod.
                                  properties:
                                    matchExpressions:
                                      description: As in a Pod.
                                      items:
                                        properties:
                                          key:
                                            description: As in a Pod.
                                            maxLength: 317
                                            type: string
                                          operator:
                                            description: As in a Pod.
                                            maxLength: 317
                                            type: string
                                          values:
                                            description: As in a Pod.
                                            items:
                                              maxLength: 317
                                              type: string
                                            maxItems: 64
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      maxItems: 64
                                      type: array
                                    matchLabels:
                                      additionalProperties:
                                        maxLength: 317
                                        type: string
                                      description: As in a Pod.
                                      maxProperties: 64
                                      type: object
                                  type: object
                                matchLabelKeys:
                                  description: As in a Pod.
                                  items:
                                    maxLength: 317
                                    type: string
                                  maxItems: 64
                                  type: array
                                mismatchLabelKeys:
                                  description: As in a Pod.
                                  items:
                                    maxLength: 317
                                    type: string
                                  maxItems: 64
                                  type: array
                                namespaceSelector:
                                  description: As in a Pod.
                                  properties:
                                    matchExpressions:
                                      description: As in a Pod.
                                      items:
                                        properties:
                                          key:
                                            description: As in a Pod.
                                            maxLength: 317
                                            type: string
                                          operator:
                                            description: As in a Pod.
                                            maxLength: 317
                                            type: string
                                          values:
                                            description: As in a Pod.
                                            items:
                                              maxLength: 317
                                              type: string
                                            maxItems: 64
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      maxItems: 64
                                      type: array
                                    matchLabels:
                                      additionalProperties:
                                        maxLength: 317
                                        type: string
                                      description: As in a Pod.
                                      maxProperties: 64
                                      type: object
                                  type: object
                                namespaces:
                                  description: As in a Pod.
                                  items:
                                    maxLength: 317
                                    type: string
                                  maxItems: 64
                                  type: array
                                topologyKey:
                                  description: As in a Pod.
                                  maxLength: 317
                                  type: string
                              required:
                              - topologyKey
                              type: object
                            maxItems: 64
                            type: array
                        type: object
                      podAntiAffinity:
                        description: As in a Pod.
                        properties:
                          preferredDuringSchedulingIgnoredDuringExecution:
                            description: As in a Pod.
                            items:
                              properties:
                                podAffinityTerm:
                                  description: As in a Pod.
                                  properties:
                                    labelSelector:
                                      description: As in a Pod.
                                      properties:
                                        matchExpressions:
                                          description: As in a Pod.
                                          items:
                                            properties:
                                              key:
                                                description: As in a Pod.
                                                maxLength: 317
                                                type: string
                                              operator:
                                                description: As in a Pod.
                                                maxLength: 317
                                                type: string
                                              values:
                                                description: As in a Pod.
                                                items:
                                                  maxLength: 317
                                                  type: string
                                                maxItems: 64
                                                type: array
                                            required:
                                            - key
                                            - operator
                                            type: object
                                          maxItems: 64
                                          type: array
                                        matchLabels:
                                          additionalProperties:
                                            maxLength: 317
                                            type: string
                                          description: As in a Pod.
                                          maxProperties: 64
                                          type: object
                                      type: object
                                    matchLabelKeys:
                                      description: As in a Pod.
                                      items:
                                        maxLength: 317
                                        type: string
                                      maxItems: 64
                                      type: array
                                    mismatchLabelKeys:
                                      description: As in a Pod.
                                      items:
                                        maxLength: 317
                                        type: string
                                      maxItems: 64
                                      type: array
                                    namespaceSelector:
                                      description: As in a Pod.
                                      properties:
                                        matchExpressions:
                                          description: As in a Pod.
                                          items:
                                            properties:
                                              key:
                                                description: As in a Pod.
                                                maxLength: 317
                                                type: string
                                              operator:
                                                description: As in a Pod.
                                                maxLength: 317
                                                type: string
                                              values:
                                                description: As in a Pod.
                                                items:
                                                  maxLength: 317
                                                  type: string
                                                maxItems: 64
                                                type: array
                                            required:
                                            - key
                                            - operator
                                            type: object
                                          maxItems: 64
                                          type: array
                                        matchLabels:
                                          additionalProperties:
                                            maxLength: 317
                                            type: string
                                          description: As in a Pod.
                                          maxProperties: 64
                                          type: object
                                      type: object
                                    namespaces:
                                      description: As in a Pod.
                                      items:
                                        maxLength: 317
                                        type: string
                                      maxItems: 64
                                      type: array
                                    topologyKey:
                                      description: As in a Pod.
                                      maxLength: 317
                                      type: string
                                  required:
                                  - topologyKey
                                  type: object
                                weight:
                                  description: As in a Pod.
                                  format: int32
                                  type: integer
                              required:
                              - podAffinityTerm
                              - weight
                              type: object
                            maxItems: 64
                            type: array
                          requiredDuringSchedulingIgnoredDuringExecution:
                            description: As in a Pod.
                            items:
                              properties:
                                labelSelector:
                                  description: As in a Pod.
                                  properties:
                                    matchExpressions:
                                      description: As in a Pod.
                                      items:
                                        properties:
                                          key:
                                            description: As in a Pod.
                                            maxLength: 317
                                            type: string
                                          operator:
                                            description: As in a Pod.
                                            maxLength: 317
                                            type: string
                                          values:
                                            description: As in a Pod.
                                            items:
                                              maxLength: 317
                                              type: string
                                            maxItems: 64
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      maxItems: 64
                                      type: array
                                    matchLabels:
                                      additionalProperties:
                                        maxLength: 317
                                        type: string
                                      description: As in a Pod.
                                      maxProperties: 64
                                      type: object
                                  type: object
                                matchLabelKeys:
                                  description: As in a Pod.
                                  items:
                                    maxLength: 317
                                    type: string
                                  maxItems: 64
                                  type: array
                                mismatchLabelKeys:
                                  description: As in a Pod.
                                  items:
                                    maxLength: 317
                                    type: string
                                  maxItems: 64
                                  type: array
                                namespaceSelector:
                                  description: As in a Pod.
                                  properties:
                                    matchExpressions:
                                      description: As in a Pod.
                                      items:
                                        properties:
                                          key:
                                            description: As in a Pod.
                                            maxLength: 317
                                            type: string
                                          operator:
                                            description: As in a Pod.
                                            maxLength: 317
                                            type: string
                                          values:
                                            description: As in a Pod.
                                            items:
                                              maxLength: 317
                                              type: string
                                            maxItems: 64
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      maxItems: 64
                                      type: array
                                    matchLabels:
                                      additionalProperties:
                                        maxLength: 317
                                        type: string
                                      description: As in a Pod.
                                      maxProperties: 64
                                      type: object
                                  type: object
                                namespaces:
                                  description: As in a Pod.
                                  items:
                                    maxLength: 317
                                    type: string
                                  maxItems: 64
                                  type: array
                                topologyKey:
                                  description: As in a Pod.
                                  maxLength: 317
                                  type: string
                              required:
                              - topologyKey
                              type: object
                            maxItems: 64
                            type: array
                        type: object
                    type: object
                  drainTime:
                    description: "The longest that an Envoy waits for its connections when it is shut down. Omitted: 60s."
                    maxLength: 28
                    pattern: ^([0-9]{1,5}(ms|s|m|h)){1,4}$
                    type: string
                    x-kubernetes-validations:
                    - message: drainTime goes from 20s to 1h
                      rule: duration(self) >= duration('20s') && duration(self) <= duration('1h')
                  image:
                    description: "Envoy's image, of version 1.40. Omitted: the operator's --envoy-image."
                    maxLength: 512
                    pattern: ^[A-Za-z0-9][-A-Za-z0-9._/:@]*$
                    type: string
                  imagePullSecrets:
                    description: "Secrets of this namespace with which to pull the images. Omitted: none."
                    items:
                      description: Names a Secret.
                      properties:
                        name:
                          description: The Secret's name.
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                          type: string
                      required:
                      - name
                      type: object
                    maxItems: 16
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                  nodeSelector:
                    additionalProperties:
                      maxLength: 63
                      pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                      type: string
                    description: "Labels that their nodes must have. Omitted: any Linux node."
                    maxProperties: 64
                    type: object
                  podAnnotations:
                    additionalProperties:
                      maxLength: 4096
                      pattern: ^[\s\S]*$
                      type: string
                    description: "More annotations for the pods. Omitted: none."
                    maxProperties: 64
                    type: object
                    x-kubernetes-validations:
                    - message: "keys under marline.dev/ are marline's own: use another"
                      rule: self.all(key, !key.startsWith('marline.dev/'))
                    - message: keys must be label keys, such as app or example.com/team
                      rule: self.all(key, !format.qualifiedName().validate(key).hasValue())
                  podLabels:
                    additionalProperties:
                      maxLength: 63
                      pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                      type: string
                    description: "More labels for the pods. Omitted: none."
                    maxProperties: 64
                    type: object
                    x-kubernetes-validations:
                    - message: "keys under marline.dev/ are marline's own: use another"
                      rule: self.all(key, !key.startsWith('marline.dev/'))
                    - message: keys must be label keys, such as app or example.com/team
                      rule: self.all(key, !format.qualifiedName().validate(key).hasValue())
                  priorityClassName:
                    description: "The pods' PriorityClass. Omitted: the cluster's default."
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                  replicas:
                    description: "How many. Omitted: two at first, and then whatever an autoscaler sets."
                    maximum: 1000.0
                    minimum: 0.0
                    type: integer
                  resources:
                    description: "Those of Envoy's container. Omitted: requests of 100m and 128Mi, and a limit of 1Gi."
                    properties:
                      limits:
                        description: "The most that it may use. Envoy sheds load to stay within the memory. Omitted: 1Gi, or the request if that is higher, and any CPU."
                        properties:
                          cpu:
                            description: Whole cores, or a quantity such as 500m or "1.5".
                            maxLength: 8
                            minimum: 0.0
                            pattern: ^([0-9]{1,7}m|[0-9]{1,4}(\.[0-9]{1,3})?)$
                            x-kubernetes-int-or-string: true
                          memory:
                            description: A size such as 512Mi.
                            maxLength: 21
                            minimum: 0.0
                            pattern: ^[0-9]{1,15}(\.[0-9]{1,3})?([KMGT]i|[kMGT])?$
                            x-kubernetes-int-or-string: true
                        type: object
                      requests:
                        description: "What is set aside for it. Omitted: 100m and 128Mi, or the limits if those are lower."
                        properties:
                          cpu:
                            description: Whole cores, or a quantity such as 500m or "1.5".
                            maxLength: 8
                            minimum: 0.0
                            pattern: ^([0-9]{1,7}m|[0-9]{1,4}(\.[0-9]{1,3})?)$
                            x-kubernetes-int-or-string: true
                          memory:
                            description: A size such as 512Mi.
                            maxLength: 21
                            minimum: 0.0
                            pattern: ^[0-9]{1,15}(\.[0-9]{1,3})?([KMGT]i|[kMGT])?$
                            x-kubernetes-int-or-string: true
                        type: object
                    type: object
                    x-kubernetes-validations:
                    - fieldPath: .limits
                      message: Envoy needs a memory limit of at least 128Mi
                      rule: "!has(self.limits) || !has(self.limits.memory) || !quantity(string(self.limits.memory)).isLessThan(quantity('128Mi'))"
                    - fieldPath: .requests
                      message: a request may not be above its limit
                      rule: "!has(self.limits) || !has(self.limits.memory) || !has(self.requests) || !has(self.requests.memory) || !quantity(string(self.limits.memory)).isLessThan(quantity(string(self.requests.memory)))"
                    - fieldPath: .requests
                      message: a request may not be above its limit
                      rule: "!has(self.limits) || !has(self.limits.cpu) || !has(self.requests) || !has(self.requests.cpu) || !quantity(string(self.limits.cpu)).isLessThan(quantity(string(self.requests.cpu)))"
                  service:
                    description: "The Service in front of them. Omitted: a LoadBalancer."
                    properties:
                      annotations:
                        additionalProperties:
                          maxLength: 4096
                          pattern: ^[\s\S]*$
                          type: string
                        description: "Annotations, such as those that configure a cloud's load balancer. Omitted: none."
                        maxProperties: 64
                        type: object
                        x-kubernetes-validations:
                        - message: "keys under marline.dev/ are marline's own: use another"
                          rule: self.all(key, !key.startsWith('marline.dev/'))
                        - message: keys must be label keys, such as app or example.com/team
                          rule: self.all(key, !format.qualifiedName().validate(key).hasValue())
                      externalTrafficPolicy:
                        description: Which nodes take a Service's outside traffic.
                        enum:
                        - Cluster
                        - Local
                        type: string
                      type:
                        default: LoadBalancer
                        description: "LoadBalancer, NodePort or ClusterIP. Omitted: LoadBalancer."
                        enum:
                        - LoadBalancer
                        - NodePort
                        - ClusterIP
                        type: string
                    type: object
                    x-kubernetes-validations:
                    - fieldPath: .externalTrafficPolicy
                      message: externalTrafficPolicy needs the type LoadBalancer or NodePort
                      rule: "!has(self.externalTrafficPolicy) || self.type != 'ClusterIP'"
                  tolerations:
                    description: "As in a Pod. Omitted: none."
                    items:
                      properties:
                        effect:
                          description: As in a Pod.
                          maxLength: 317
                          type: string
                        key:
                          description: As in a Pod.
                          maxLength: 317
                          type: string
                        operator:
                          description: As in a Pod.
                          maxLength: 317
                          type: string
                        tolerationSeconds:
                          description: As in a Pod.
                          format: int64
                          type: integer
                        value:
                          description: As in a Pod.
                          maxLength: 317
                          type: string
                      type: object
                    maxItems: 64
                    type: array
                  topologySpreadConstraints:
                    description: "As in a Pod. One with no labelSelector counts these Envoys. Omitted: spread over nodes where possible."
                    items:
                      properties:
                        labelSelector:
                          description: As in a Pod.
                          properties:
                            matchExpressions:
                              description: As in a Pod.
                              items:
                                properties:
                                  key:
                                    description: As in a Pod.
                                    maxLength: 317
                                    type: string
                                  operator:
                                    description: As in a Pod.
                                    maxLength: 317
                                    type: string
                                  values:
                                    description: As in a Pod.
                                    items:
                                      maxLength: 317
                                      type: string
                                    maxItems: 64
                                    type: array
                                required:
                                - key
                                - operator
                                type: object
                              maxItems: 64
                              type: array
                            matchLabels:
                              additionalProperties:
                                maxLength: 317
                                type: string
                              description: As in a Pod.
                              maxProperties: 64
                              type: object
                          type: object
                        matchLabelKeys:
                          description: As in a Pod.
                          items:
                            maxLength: 317
                            type: string
                          maxItems: 64
                          type: array
                        maxSkew:
                          description: As in a Pod.
                          format: int32
                          type: integer
                        minDomains:
                          description: As in a Pod.
                          format: int32
                          type: integer
                        nodeAffinityPolicy:
                          description: As in a Pod.
                          maxLength: 317
                          type: string
                        nodeTaintsPolicy:
                          description: As in a Pod.
                          maxLength: 317
                          type: string
                        topologyKey:
                          description: As in a Pod.
                          maxLength: 317
                          type: string
                        whenUnsatisfiable:
                          description: As in a Pod.
                          maxLength: 317
                          type: string
                      required:
                      - maxSkew
                      - topologyKey
                      - whenUnsatisfiable
                      type: object
                    maxItems: 64
                    type: array
                type: object
              externalPorts:
                description: "The ports on which clients reach the two shared ports. Omitted: the Service's ports, or their nodePorts on a Service of type NodePort."
                properties:
                  http:
                    description: "For plain HTTP. Omitted: as the Service has it."
                    maximum: 65535.0
                    minimum: 1.0
                    type: integer
                  https:
                    description: "For HTTPS; redirects name it. Omitted: as the Service has it."
                    maximum: 65535.0
                    minimum: 1.0
                    type: integer
                type: object
              grants:
                description: "What other namespaces may claim. One grant must allow a listener whole. Omitted: only this namespace uses the fleet; it may always claim anything."
                items:
                  description: What some namespaces may claim.
                  properties:
                    hostnames:
                      description: "The hostnames that they may claim. A wildcard allows itself and every name under it. Omitted: any exact name, and no wildcard."
                      items:
                        maxLength: 253
                        pattern: ^(\*\.)?[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        type: string
                      maxItems: 64
                      minItems: 1
                      type: array
                      x-kubernetes-list-type: set
                    namespaceSelector:
                      description: The namespaces, by their labels. An empty selector chooses every namespace.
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
                    ports:
                      description: "The ports that they may claim besides the two shared ones, such as \"53\" or \"5000-5999\". Omitted: none."
                      items:
                        maxLength: 11
                        pattern: ^[1-9][0-9]{0,4}(-[1-9][0-9]{0,4})?$
                        type: string
                      maxItems: 64
                      type: array
                      x-kubernetes-list-type: set
                      x-kubernetes-validations:
                      - message: ports go up to 65535, and a range goes from the lower to the higher
                        rule: >-
                          self.all(r, r.matches('^[0-9]+(-[0-9]+)?$') && int(r.substring(r.indexOf('-') +
                          1)) <= 65535 && int(r.split('-', 2)[0]) <= int(r.substring(r.indexOf('-') + 1)))
                  required:
                  - namespaceSelector
                  type: object
                maxItems: 256
                type: array
              loadBalancerClass:
                description: "LoadBalancer Services of this class are served on the fleet's address, under the same grants. Omitted: none are."
                maxLength: 317
                pattern: >-
                  ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                type: string
              permitInsecure:
                default: true
                description: "Whether routes of HTTPS listeners may set permitInsecure. If false, they redirect all the same. Omitted: true."
                type: boolean
              protocols:
                description: "What the load balancer in front can carry together. A port of another protocol is never added. Omitted: on a LoadBalancer Service the protocols of its own ports, otherwise both."
                items:
                  description: What a port carries. Each has its own port numbers.
                  enum:
                  - TCP
                  - UDP
                  type: string
                maxItems: 2
                minItems: 1
                type: array
                x-kubernetes-list-type: set
              serviceName:
                description: "The Service in front of the Envoys: in this namespace, and not headless. Its ports named http and https are the two that all tenants share. Omitted, which needs envoys: the fleet's name."
                maxLength: 63
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                type: string
              traffic:
                description: "Access logs, traces, trusted proxies and TLS shards. Omitted: as each of those says."
                properties:
                  accessLog:
                    description: "A line on Envoy's standard output for each request, connection and UDP flow. Omitted: JSON if marline runs the Envoys, and otherwise Off."
                    properties:
                      format:
                        default: JSON
                        description: "JSON, Text or Off. Omitted: JSON."
                        enum:
                        - JSON
                        - Text
                        - "Off"
                        type: string
                    type: object
                  clientAddress:
                    description: "Whose word to take for a client's address. Omitted: it is the peer of the connection."
                    properties:
                      forwardedHeadersFrom:
                        description: "The HTTP proxies whose x-forwarded-* headers are believed, judged by the address after any PROXY header. Omitted: none."
                        items:
                          maxLength: 49
                          type: string
                          x-kubernetes-validations:
                          - message: must be a CIDR with no host bits, such as 10.0.0.0/24 or fd00::/64
                            rule: isCIDR(self) && cidr(self).ip() == cidr(self).masked().ip()
                        maxItems: 64
                        type: array
                        x-kubernetes-list-type: set
                      proxyProtocolFrom:
                        description: "The load balancers that start each TCP connection with a PROXY header, of version 1 or 2. They must, and nobody else can. Omitted: none."
                        items:
                          maxLength: 49
                          type: string
                          x-kubernetes-validations:
                          - message: must be a CIDR with no host bits, such as 10.0.0.0/24 or fd00::/64
                            rule: isCIDR(self) && cidr(self).ip() == cidr(self).masked().ip()
                        maxItems: 64
                        type: array
                        x-kubernetes-list-type: set
                    type: object
                  shardRoutes:
                    description: "Spreads the hostnames of each HTTP port, and of each HTTPS listener for a wildcard, over 64 route tables, so that a change among thousands stays cheap. Changing it closes open connections after Envoy's drain time. Omitted: false."
                    type: boolean
                  tlsShards:
                    description: "Spreads each TLS port's hostnames over this many internal listeners, so that adding one among thousands stays cheap. 256 suits most. Changing it closes open TLS connections after Envoy's drain time. Omitted: none."
                    maximum: 1024.0
                    minimum: 2.0
                    type: integer
                  tracing:
                    description: "Spans for HTTP requests. Omitted: none."
                    properties:
                      endpoint:
                        description: A collector that takes OTLP over gRPC without TLS, as HOST:PORT.
                        maxLength: 259
                        pattern: >-
                          ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?|\[[0-9a-f]{0,4}(:[0-9a-f]{0,4}){2,7}\]):([1-9][0-9]{0,3}|[1-5][0-9]{4}|6[0-4][0-9]{3}|65[0-4][0-9]{2}|655[0-2][0-9]|6553[0-5])$
                        type: string
                      samplePercent:
                        default: 1.0
                        description: "The share of requests that are traced, unless they bring a decision in traceparent. Omitted: 1."
                        format: double
                        maximum: 100.0
                        minimum: 0.0
                        type: number
                    required:
                    - endpoint
                    type: object
                type: object
            type: object
            x-kubernetes-validations:
            - fieldPath: .serviceName
              message: name the Service in front of your Envoys, or set envoys to have marline run them
              rule: has(self.serviceName) || has(self.envoys)
          status:
            default:
              observedGeneration: -1
            description: What marline made of the fleet.
            properties:
              address:
                description: "Where clients reach it: the Service's load balancer, else its first external IP, else its cluster IP. Absent while a Service of type LoadBalancer waits for its address."
                maxLength: 253
                type: string
              conditions:
                description: >-
                  Ready; Stalled while the owner must change something; and AddressAssigned and
                  TlsSharded, each only while it is false.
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
              connectedEnvoys:
                description: How many Envoys are connected to marline.
                minimum: 0.0
                type: integer
              loadBalancerClass:
                description: >-
                  The loadBalancerClass that it serves. No other fleet can take what is recorded
                  here.
                maxLength: 317
                type: string
              observedGeneration:
                description: >-
                  The metadata.generation that this status describes; -1 until marline has seen
                  the object.
                format: int64
                type: integer
              rejections:
                description: The resources that an Envoy rejects, and why; at most 32 are listed.
                items:
                  maxLength: 512
                  type: string
                maxItems: 32
                type: array
            type: object
        required:
        - spec
        title: EnvoyFleet
        type: object
    served: true
    storage: true
    subresources:
      status: {}
