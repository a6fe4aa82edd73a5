apiVersion: apps/v1
kind: Deployment
metadata:
  name: envoy
  namespace: marline-system
  labels: {app.kubernetes.io/name: envoy}
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {app.kubernetes.io/name: envoy}
  template:
    metadata:
      labels: {app.kubernetes.io/name: envoy}
      annotations: {kubectl.kubernetes.io/default-container: envoy}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      # Longer than the drain's --timeout.
      terminationGracePeriodSeconds: 70
      nodeSelector: {kubernetes.io/os: linux}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: envoy}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      initContainers:
        - name: bootstrap
          image: marline:0.1.0
          args:
            - envoy-bootstrap
            - --fleet=marline-system/envoy
            - --xds-address=marline.marline-system:18000
            - --cert-dir=/certs
            - --sds-dir=/config
            - --admin-socket=/config/admin.sock
            - --ready-port=10900
            - --metrics-port=10901
            - --output=/config/bootstrap.json
          env:
            - name: MARLINE_ENVOY_MEMORY
              valueFrom:
                resourceFieldRef: {containerName: envoy, resource: limits.memory}
          volumeMounts:
            - {name: config, mountPath: /config}
          resources:
            requests: {cpu: 5m, memory: 16Mi}
            limits: {memory: 64Mi}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
        # Envoy drops every connection on SIGTERM. As a sidecar it gets that only after `drain` has ended.
        - name: envoy
          image: envoyproxy/envoy:distroless-v1.40.2
          restartPolicy: Always
          command: [/usr/local/bin/envoy]
          args: [--config-path, /config/bootstrap.json, --concurrency, "2", --disable-hot-restart, --file-flush-interval-msec, "1000"]
          ports:
            - {name: http, containerPort: 10080}
            - {name: https, containerPort: 10443}
            - {name: ready, containerPort: 10900}
            - {name: metrics, containerPort: 10901}
          # No liveness probe: an Envoy that restarts while marline is away has nothing to serve.
          readinessProbe:
            # Three failures must fit well within the drain's --handover.
            httpGet: {path: /ready, port: 10900}
            periodSeconds: 2
            timeoutSeconds: 3
          volumeMounts:
            - {name: config, mountPath: /config}
            - {name: certs, mountPath: /certs, readOnly: true}
          resources:
            requests: {cpu: 100m, memory: 128Mi}
            limits: {memory: 1Gi}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
      containers:
        - name: drain
          image: marline:0.1.0
          args: [envoy-drain, --admin-socket=/config/admin.sock, --delay=5s, --handover=15s, --timeout=60s]
          volumeMounts:
            - {name: config, mountPath: /config}
          resources:
            requests: {cpu: 5m, memory: 16Mi}
            limits: {memory: 64Mi}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
      volumes:
        - {name: config, emptyDir: {}}
        # marline creates it for the EnvoyFleet; the pods wait until then.
        - {name: certs, secret: {secretName: envoy-xds}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: envoy
  namespace: marline-system
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: envoy}
