{{- if .Values.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "esbnode.fullname" . }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "esbnode.labels" (list . "monitoring") | fromYaml | merge (dict) (default dict .Values.serviceMonitor.labels) | toYaml | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "esbnode.selector" (list . "node") | nindent 6 }}
  endpoints:
    - port: ops
      interval: {{ quote .Values.serviceMonitor.interval }}
      relabelings:
        # The operator's own label of this name would turn the metrics' into exported_service.
        - {action: labeldrop, regex: service}
{{- end }}
{{- if .Values.prometheusRule.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "esbnode.fullname" . }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "esbnode.labels" (list . "monitoring") | fromYaml | merge (dict) (default dict .Values.prometheusRule.labels) | toYaml | nindent 4 }}
spec: {{- .Files.Get "files/alerts.yaml" | nindent 2 }}
{{- end }}
{{- if .Values.dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "esbnode.fullname" . }}-dashboard
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "esbnode.labels" (list . "monitoring") | fromYaml | merge (dict) (default dict .Values.dashboard.labels) | toYaml | nindent 4 }}
  {{- with .Values.dashboard.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
data:
  esbnode.json: {{ .Files.Get "files/dashboard.json" | quote }}
{{- end }}
