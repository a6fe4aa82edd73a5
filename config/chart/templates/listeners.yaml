{{- if .Values.fleet.enabled }}
{{- include "marline.needs" (dict "root" $ "value" "fleet" "controller" "listeners") }}
---
apiVersion: marline.dev/v1alpha1
kind: EnvoyFleet
metadata:
  {{- include "marline.metadata" (dict "root" $ "name" .Values.fleet.name) | nindent 2 }}
spec:
  {{- toYaml .Values.fleet.spec | nindent 2 }}
{{- end }}
{{- if .Values.gatewayClass.enabled }}
{{- include "marline.needs" (dict "root" $ "value" "gatewayClass" "controller" "listeners") }}
{{- if not .Values.gatewayAPI }}{{ fail "gatewayClass needs the rights of gatewayAPI: set that to true" }}{{ end }}
---
apiVersion: marline.dev/v1alpha1
kind: EnvoyProfile
metadata:
  {{- include "marline.metadata" (dict "root" $ "name" .Values.gatewayClass.name) | nindent 2 }}
spec:
  {{- toYaml .Values.gatewayClass.profile | nindent 2 }}
---
apiVersion: gateway.networking.k8s.io/v1
kind: GatewayClass
metadata:
  name: {{ .Values.gatewayClass.name | quote }}
spec:
  controllerName: marline.dev/gateway
  parametersRef:
    group: marline.dev
    kind: EnvoyProfile
    namespace: {{ .Release.Namespace | quote }}
    name: {{ .Values.gatewayClass.name | quote }}
{{- end }}
