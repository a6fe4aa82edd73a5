{{- if has "peering" .Values.controllers }}
{{- include "marline.shipped" (dict "root" $ "file" "webhooks/configurations.yaml") }}
{{- end }}
{{- if .Values.writeEndpointSlices }}
{{- include "marline.needs" (dict "root" $ "value" "writeEndpointSlices" "controller" "priority") }}
{{- include "marline.shipped" (dict "root" $ "file" "slice-guard/guard.yaml") }}
{{- end }}
