{{- if .Values.fleet.enabled }}
{{- include "marline.needs" (dict "root" $ "value" "fleet" "controller" "listeners") }}
---
{{ include "marline.resource" (dict "root" $ "kind" "EnvoyFleet" "name" .Values.fleet.name "spec" .Values.fleet.spec) }}
{{- end }}
{{- if .Values.gatewayClass.enabled }}
{{- include "marline.needs" (dict "root" $ "value" "gatewayClass" "controller" "listeners") }}
{{- if not .Values.gatewayAPI }}{{ fail "gatewayClass needs the rights of gatewayAPI: set that to true" }}{{ end }}
---
{{ include "marline.resource" (dict "root" $ "kind" "EnvoyProfile" "name" .Values.gatewayClass.name "spec" .Values.gatewayClass.profile) }}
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
