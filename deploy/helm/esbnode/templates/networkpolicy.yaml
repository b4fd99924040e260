{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "esbnode.fullname" . }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "esbnode.labels" (list . "node") | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "esbnode.selector" (list . "node") | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    # Nodes relay gRPC streams to one another.
    - ports: [{port: http}, {port: grpc}]
      from:
        - podSelector:
            matchLabels: {{- include "esbnode.selector" (list . "node") | nindent 14 }}
        - podSelector:
            matchLabels: {{- include "esbnode.selector" (list . "test") | nindent 14 }}
    {{- range $port := list "http" "grpc" "ops" }}
    {{- /* A rule with an empty `from` would let everyone in. */}}
    {{- with get $.Values.networkPolicy (print $port "From") }}
    - ports: [{port: {{ $port }}}]
      from: {{- toYaml . | nindent 8 }}
    {{- end }}
    {{- end }}
{{- if not .Values.kafka.brokers }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "esbnode.fullname" . }}-broker
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "esbnode.labels" (list . "broker") | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "esbnode.selector" (list . "broker") | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: kafka}]
      from:
        - podSelector:
            matchLabels: {{- include "esbnode.selector" (list . "node") | nindent 14 }}
{{- end }}
{{- end }}
