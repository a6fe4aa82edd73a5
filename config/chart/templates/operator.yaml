{{- /* The shipped Deployment, with the values laid over it. */}}
{{- $deployment := .Files.Get "files/operator/deployment.yaml" | splitList "\n---\n" | first | fromYaml }}
{{- $pod := $deployment.spec.template.spec }}
{{- $container := first $pod.containers }}
{{- $image := printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) }}
{{- $args := list "run" }}
{{- if lt (len .Values.controllers) 4 }}{{ $args = append $args (print "--controllers=" (join "," .Values.controllers)) }}{{ end }}
{{- if .Values.writeEndpointSlices }}{{ $args = append $args "--write-endpoint-slices" }}{{ end }}
{{- $env := list (dict "name" "MARLINE_SELF_IMAGE" "value" $image) (dict "name" "MARLINE_ENVOY_IMAGE" "value" .Values.envoyImage) }}

{{- $_ := set $deployment.metadata "namespace" .Release.Namespace }}
{{- $_ = set $deployment.spec "replicas" .Values.replicas }}
{{- $_ = set $container "image" $image }}
{{- $_ = set $container "args" (concat $args .Values.extraArgs) }}
{{- $_ = set $container "env" (concat $env .Values.extraEnv) }}
{{- $_ = set $container "resources" .Values.resources }}
{{- $_ = unset $pod "nodeSelector" }}
{{- range $key, $value := pick .Values "imagePullSecrets" "nodeSelector" "tolerations" "priorityClassName" }}
{{- if $value }}{{ $_ = set $pod $key $value }}{{ end }}
{{- end }}
{{ toYaml $deployment }}
{{- include "marline.shipped" (dict "root" $ "file" "operator/deployment.yaml" "except" (list "Deployment")) }}
{{- include "marline.shipped" (dict "root" $ "file" "operator/services.yaml") }}
