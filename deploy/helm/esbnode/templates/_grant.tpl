{{/*
A Role and its binding. Takes a dict of root, component, account, namespace, purpose, rules and perhaps annotations.
In another namespace the name has the release's too, since releases of one name may meet there.
*/}}
{{- define "esbnode.grant" -}}
{{- $home := .root.Release.Namespace }}
{{- $name := printf "%s-%s" (include "esbnode.fullname" .root) .purpose }}
{{- if ne .namespace $home }}{{ $name = printf "%s.%s" $name $home }}{{ end }}
{{- range $kind := list "Role" "RoleBinding" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  name: {{ $name }}
  namespace: {{ quote $.namespace }}
  labels: {{- include "esbnode.labels" (list $.root $.component) | nindent 4 }}
  {{- with $.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
{{- if eq $kind "Role" }}
rules: {{- trim $.rules | nindent 2 }}
{{- else }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $.account }}, namespace: {{ quote $home }}}
{{- end }}
{{- end }}
{{- end }}
