{{/* Takes (list TEXT LENGTH). A text that is too long ends in its hash, so that names stay apart. */}}
{{- define "esbnode.shorten" -}}
{{- $text := index . 0 }}{{ $most := index . 1 }}
{{- if gt (len $text) $most }}
{{- printf "%s-%s" (trunc (sub $most 7 | int) $text | trimSuffix "-") (sha256sum $text | trunc 6) }}
{{- else }}{{ $text }}{{ end }}
{{- end }}

{{/* 47 leaves room for the longest suffix, that of the tokens' Job. */}}
{{- define "esbnode.fullname" -}}
{{- $name := contains "esbnode" .Release.Name | ternary .Release.Name (printf "%s-esbnode" .Release.Name) }}
{{- include "esbnode.shorten" (list (.Values.fullnameOverride | default $name) 47) }}
{{- end }}

{{- define "esbnode.cluster" -}}
{{- $name := printf "%s-%s" .Release.Namespace .Release.Name | replace "." "-" }}
{{- .Values.cluster | default (include "esbnode.shorten" (list $name 63)) }}
{{- end }}

{{- define "esbnode.tokensSecret" -}}
{{- .Values.tokens.existingSecret | default (printf "%s-tokens" (include "esbnode.fullname" .)) }}
{{- end }}

{{- define "esbnode.serverName" -}}
{{- .Values.tls.serverName | default (printf "%s.%s.svc" (include "esbnode.fullname" .) .Release.Namespace) }}
{{- end }}

{{- define "esbnode.image" -}}
{{- $tag := .Values.image.tag | default .Chart.AppVersion }}
{{- .Values.image.repository }}:{{ kindIs "string" $tag | ternary $tag (int64 $tag) }}{{ with .Values.image.digest }}@{{ . }}{{ end }}
{{- end }}

{{/* The watched namespaces, with commas between. */}}
{{- define "esbnode.watched" -}}
{{- if .Values.assemblies.watch }}{{ .Values.assemblies.namespaces | default (list .Release.Namespace) | join "," }}{{ end }}
{{- end }}

{{/* These two take (list $ COMPONENT). Selectors are immutable, so no value goes into them. */}}
{{- define "esbnode.selector" -}}
app.kubernetes.io/name: esbnode
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "esbnode.labels" -}}
{{- $root := first . -}}
{{ include "esbnode.selector" . }}
app.kubernetes.io/managed-by: {{ $root.Release.Service }}
helm.sh/chart: {{ printf "%s-%s" $root.Chart.Name $root.Chart.Version | replace "+" "_" | trunc 63 | quote }}
{{- end }}

{{/* Who has the CRD, if it exists and is not this release's. */}}
{{- define "esbnode.crdOwner" -}}
{{- with lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" "assemblies.esbnode.dev" }}
{{- $name := dig "metadata" "annotations" "meta.helm.sh/release-name" "" . }}
{{- $namespace := dig "metadata" "annotations" "meta.helm.sh/release-namespace" "" . }}
{{- if not $name }}something other than Helm
{{- else if or (ne $name $.Release.Name) (ne $namespace $.Release.Namespace) }}the release {{ $name }} in the namespace {{ $namespace }}
{{- end }}
{{- end }}
{{- end }}
