apiVersion: apps/v1
kind: Deployment
metadata:
  name: marline
  namespace: marline-system
  labels: {app.kubernetes.io/name: marline}
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {app.kubernetes.io/name: marline}
  template:
    metadata:
      labels: {app.kubernetes.io/name: marline}
    spec:
      serviceAccountName: marline
      # Service links would be named MARLINE_*, like the operator's own variables.
      enableServiceLinks: false
      # The preStop sleep, 20 s for running reconciles, and the release of the Lease.
      terminationGracePeriodSeconds: 35
      nodeSelector: {kubernetes.io/os: linux}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: marline}
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: marline
          image: marline:0.1.0
          args: [run]
          # For the Envoys that marline runs. Kustomize's `images` changes these too.
          env:
            - {name: MARLINE_SELF_IMAGE, value: "marline:0.1.0"}
            - {name: MARLINE_ENVOY_IMAGE, value: "envoyproxy/envoy:distroless-v1.40.2"}
          ports:
            - {name: http, containerPort: 8080}
            - {name: webhook, containerPort: 9443}
            - {name: xds, containerPort: 18000}
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
            timeoutSeconds: 3
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          lifecycle:
            # The webhooks fail open, so a call that reached a closed port would leave a pod without routes.
            preStop:
              sleep: {seconds: 3}
          resources:
            requests: {cpu: 50m, memory: 128Mi}
            limits: {memory: 512Mi}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: marline
  namespace: marline-system
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: marline}
