{{/* What the spec of every pod has. */}}
{{- define "esbnode.pod" -}}
{{- /* A Service named esbnode-... would otherwise set ESBNODE_* variables. */ -}}
enableServiceLinks: false
securityContext: {{- toYaml .Values.podSecurityContext | nindent 2 }}
{{- with .Values.imagePullSecrets }}
imagePullSecrets: {{- toYaml . | nindent 2 }}
{{- end }}
{{- with .Values.nodeSelector }}
nodeSelector: {{- toYaml . | nindent 2 }}
{{- end }}
{{- with .Values.tolerations }}
tolerations: {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}

{{/* What every container of esbnode's image has. */}}
{{- define "esbnode.container" -}}
image: {{ include "esbnode.image" . | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
securityContext: {{- toYaml .Values.securityContext | nindent 2 }}
{{- end }}

{{/* For the containers that do one short task. */}}
{{- define "esbnode.task" -}}
terminationMessagePolicy: FallbackToLogsOnError
resources:
  requests: {cpu: 10m, memory: 32Mi}
  limits: {memory: 128Mi}
{{- end }}

{{/* Quotes text for a container's args or env, where Kubernetes would expand $(NAME). */}}
{{- define "esbnode.literal" -}}
{{- replace "$" "$$" . | toJson }}
{{- end }}

{{/* Takes (list VOLUME SECRET KEY PATH [KEY PATH]...). The pod waits until the Secret has those keys. */}}
{{- define "esbnode.secretVolume" -}}
- name: {{ index . 0 }}
  secret:
    secretName: {{ index . 1 | quote }}
    items:
      {{- range slice . 2 | chunk 2 }}
      - {key: {{ first . | quote }}, path: {{ last . }}}
      {{- end }}
{{- end }}

{{/* Takes resources. The rest of the limit is for what Go's collector does not count. */}}
{{- define "esbnode.goMemoryLimit" -}}
{{- with dig "limits" "memory" "" (default dict .) }}
{{- $units := dict "" 1 "k" 1e3 "M" 1e6 "G" 1e9 "T" 1e12 "Ki" 1024 "Mi" 1048576 "Gi" 1073741824 "Ti" 1099511627776 }}
{{- $unit := regexFind "[kKMGT]i?$" (toString .) -}}
- {name: GOMEMLIMIT, value: "{{ mulf (trimSuffix $unit (toString .)) (get $units $unit) 0.8 | int64 }}"}
{{- end }}
{{- end }}
