{{- define "esbnode.tokensPod" -}}
metadata:
  labels: {{- include "esbnode.selector" (list . "tokens") | nindent 4 }}
  {{- with .Values.jobAnnotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  {{- include "esbnode.pod" . | nindent 2 }}
  serviceAccountName: {{ include "esbnode.tokensSecret" . }}
  restartPolicy: OnFailure
  containers:
    - name: tokens
      {{- include "esbnode.container" . | nindent 6 }}
      {{- include "esbnode.task" . | nindent 6 }}
      args: [chart, fill-tokens, {{ quote .Release.Namespace }}, {{ include "esbnode.tokensSecret" . }}]
{{- end }}

{{- if not .Values.tokens.existingSecret }}
{{- $name := include "esbnode.tokensSecret" . }}
{{- $pod := include "esbnode.tokensPod" . }}
# The Job below fills this in. No manifest holds the tokens, so each render is the same and none overwrites them.
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "esbnode.labels" (list . "tokens") | nindent 4 }}
type: Opaque
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "esbnode.labels" (list . "tokens") | nindent 4 }}
{{ include "esbnode.grant" (dict "root" . "component" "tokens" "account" $name "namespace" .Release.Namespace "purpose" "tokens" "rules" (printf `
- {apiGroups: [""], resources: [secrets], resourceNames: [%s], verbs: [get, patch]}` $name)) }}
---
# This is no hook: one before the install would find no Secret, and one after it would wait for nodes that wait for it.
# A Job cannot change, so each revision and each change makes one of a new name.
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $name }}-{{ print $pod .Release.Revision | sha256sum | trunc 8 }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "esbnode.labels" (list . "tokens") | nindent 4 }}
spec:
  template: {{- $pod | nindent 4 }}
{{- end }}
