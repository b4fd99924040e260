{{- $name := include "esbnode.fullname" . }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "esbnode.labels" (list . "node") | nindent 4 }}
  {{- with .Values.serviceAccount.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
{{- if .Values.watchPeers }}
{{ include "esbnode.grant" (dict "root" . "component" "node" "account" $name "namespace" .Release.Namespace "purpose" "peers" "rules" `
- {apiGroups: [""], resources: [pods], verbs: [list, watch]}`) }}
{{- end }}
{{- range include "esbnode.watched" . | splitList "," | compact }}
{{ include "esbnode.grant" (dict "root" $ "component" "node" "account" $name "namespace" . "purpose" "assemblies" "rules" `
- {apiGroups: [esbnode.dev], resources: [assemblies], verbs: [get, list, watch, patch]}
- {apiGroups: [esbnode.dev], resources: [assemblies/status], verbs: [patch]}
- {apiGroups: [""], resources: [events], verbs: [create]}`) }}
{{- end }}
