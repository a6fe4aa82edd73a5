{{- if .Values.crds }}
{{- /* Helm never upgrades what is in a chart's crds/, so these are templates that it is told to keep. */}}
{{- $keep := dict "metadata" (dict "annotations" (dict "helm.sh/resource-policy" "keep")) }}
{{- range $path, $_ := .Files.Glob "files/crds/*.yaml" }}
---
{{ mergeOverwrite ($.Files.Get $path | fromYaml) $keep | toYaml }}
{{- end }}
{{- end }}
