{{- include "marline.shipped" (dict "root" $ "file" "rbac/operator.yaml" "except" (list "Namespace")) }}
{{- $unused := ternary list (list "marline-slice-writer") .Values.writeEndpointSlices }}
{{- range .Values.controllers }}
{{- include "marline.shipped" (dict "root" $ "file" (printf "rbac/%s.yaml" .) "except" $unused) }}
{{- end }}
{{- if and .Values.gatewayAPI (has "listeners" .Values.controllers) }}
{{- include "marline.shipped" (dict "root" $ "file" "rbac/gateway.yaml") }}
{{- end }}
{{- if .Values.tenantRoles }}
{{- include "marline.shipped" (dict "root" $ "file" "rbac/tenants.yaml") }}
{{- end }}
