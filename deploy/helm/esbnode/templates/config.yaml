{{- $name := include "esbnode.fullname" . }}
{{- range $namespace, $from := .Values.config }}
{{- with $from.values }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}-config-{{ $namespace }}
  namespace: {{ quote $.Release.Namespace }}
  labels: {{- include "esbnode.labels" (list $ "node") | nindent 4 }}
data:
  {{- range $key, $text := . }}
  {{ quote $key }}: {{ quote $text }}
  {{- end }}
{{- end }}
{{- end }}
{{- range $namespace, $from := .Values.secrets }}
{{- with $from.values }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}-secrets-{{ $namespace }}
  namespace: {{ quote $.Release.Namespace }}
  labels: {{- include "esbnode.labels" (list $ "node") | nindent 4 }}
type: Opaque
data:
  {{- range $key, $text := . }}
  {{ quote $key }}: {{ b64enc $text | quote }}
  {{- end }}
{{- end }}
{{- end }}
