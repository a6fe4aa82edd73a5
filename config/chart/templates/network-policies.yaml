{{- if .Values.networkPolicies.enabled }}
{{- $scraper := print "kubernetes.io/metadata.name: " (quote .Values.networkPolicies.monitoringNamespace) }}
{{- include "marline.shipped" (dict "root" $ "file" "network-policies/policies.yaml") | replace "kubernetes.io/metadata.name: monitoring" $scraper }}
{{- end }}
