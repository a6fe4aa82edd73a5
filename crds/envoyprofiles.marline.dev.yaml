# Generated from api/ by `marline crds --output-dir crds`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: ServerSideApply=true,Prune=false,Delete=false
  name: envoyprofiles.marline.dev
spec:
  group: marline.dev
  names:
    categories:
    - marline
    kind: EnvoyProfile
    plural: envoyprofiles
    singular: envoyprofile
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          Settings for the Envoys that marline runs for each Gateway. A GatewayClass
          names one for all of its Gateways. A Gateway may name another in its own namespace,
          with only envoys.replicas, envoys.resources, traffic.clientAddress,
          traffic.tlsShards and traffic.shardRoutes. Whichever names it reports its faults.
        properties:
          spec:
            description: How the Envoys of Gateways run.
            properties:
              allowedMetadataPrefixes:
                description: "The prefixes, such as service.beta.kubernetes.io, that the keys of a Gateway's infrastructure labels and annotations may have. Omitted: only keys with no prefix."
                items:
                  maxLength: 253
                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                  type: string
                maxItems: 64
                type: array
                x-kubernetes-list-type: set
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
                description: "The pods and their Service. Omitted: as each of its fields says."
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
              maxReplicas:
                description: "The most replicas that a Gateway's own profile may ask for. Omitted: 10."
                maximum: 1000.0
                minimum: 0.0
                type: integer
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
        required:
        - spec
        title: EnvoyProfile
        type: object
    served: true
    storage: true
