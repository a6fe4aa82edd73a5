{{/*
The manifests under files/ are those of the Kustomize install. This prints the objects of `file` in the release's
namespace, less any whose kind or name is in `except`, and with `with` merged into each.
*/}}
{{- define "marline.shipped" -}}
{{- $text := .root.Files.Get (print "files/" .file) | required (print "the chart has no files/" .file ": copy it with its links resolved") }}
{{- range $text | replace "marline-system" .root.Release.Namespace | splitList "\n---\n" }}
{{- $object := fromYaml . }}
{{- $except := $.except | default list }}
{{- if not (or (has $object.kind $except) (has $object.metadata.name $except)) }}
{{- if $object.metadata.namespace }}{{ $_ := set $object.metadata "namespace" $.root.Release.Namespace }}{{ end }}
---
{{ mergeOverwrite $object ($.with | default dict) | toYaml }}
{{- end }}
{{- end }}
{{- end }}

{{/* Stops the install if a value asks for something of a controller that does not run. */}}
{{- define "marline.needs" -}}
{{- if not (has .controller .root.Values.controllers) }}
{{- fail (printf "%s needs the %s controller: add it to controllers" .value .controller) }}
{{- end }}
{{- end }}

{{/*
A resource of one of marline's kinds. Helm refuses a kind whose CRD comes in the same release, so at a first install
it is a hook, marked so that the next upgrade adopts it. Helm 3 leaves what it adopts as it is, so a change in that
upgrade is refused. Argo CD, for which `lookup` finds nothing, needs none of this.
*/}}
{{- define "marline.resource" -}}
{{- $release := .root.Release }}
{{- $digest := toJson .spec | sha256sum | trunc 16 -}}
apiVersion: marline.dev/v1alpha1
kind: {{ .kind }}
metadata:
  name: {{ .name | quote }}
  namespace: {{ $release.Namespace | quote }}
{{- if .root.Capabilities.APIVersions.Has "marline.dev/v1alpha1" }}
{{- $marks := lookup "marline.dev/v1alpha1" .kind $release.Namespace .name | dig "metadata" "annotations" dict }}
{{- $isAdopting := get $marks "chart.marline.dev/revision" | eq (sub $release.Revision 1 | toString) }}
{{- if and $isAdopting (ne (get $marks "chart.marline.dev/spec") $digest) (semverCompare "<4.0.0-0" .root.Capabilities.HelmVersion.Version) }}
{{- fail (printf "Helm adopts %s %s in this upgrade, and would skip the change to it. Run helm upgrade --reuse-values once with no change, then make yours." .kind .name) }}
{{- end }}
{{- else if lookup "v1" "Namespace" "" "kube-system" }}
  labels: {app.kubernetes.io/managed-by: Helm}
  annotations:
    helm.sh/hook: post-install,post-upgrade
    meta.helm.sh/release-name: {{ $release.Name | quote }}
    meta.helm.sh/release-namespace: {{ $release.Namespace | quote }}
    chart.marline.dev/revision: {{ $release.Revision | quote }}
    chart.marline.dev/spec: {{ $digest | quote }}
{{- end }}
spec:
  {{- toYaml .spec | nindent 2 }}
{{- end }}
