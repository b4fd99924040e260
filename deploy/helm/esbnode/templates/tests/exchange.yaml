{{- $name := include "esbnode.fullname" . }}
{{- $tls := .Values.tls }}
# The pod stays, for `helm test --logs`, until the next test or the uninstall.
apiVersion: v1
kind: Pod
metadata:
  name: {{ $name }}-test
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "esbnode.labels" (list . "test") | nindent 4 }}
  annotations:
    helm.sh/hook: test
    helm.sh/hook-delete-policy: before-hook-creation
    {{- with .Values.jobAnnotations }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  {{- include "esbnode.pod" . | nindent 2 }}
  automountServiceAccountToken: false
  restartPolicy: Never
  containers:
    - name: test
      {{- include "esbnode.container" . | nindent 6 }}
      {{- include "esbnode.task" . | nindent 6 }}
      args:
        - chart
        - test
        - --http-url=http{{ if and $tls.existingSecret $tls.http }}s{{ end }}://{{ $name }}:{{ int .Values.service.httpPort }}
        - --server={{ $name }}:{{ int .Values.service.grpcPort }}
        - --token-file=/etc/esbnode/tokens/admin
        {{- if $tls.existingSecret }}
        - --tls={{ $tls.grpc }}
        - --tls-server-name={{ include "esbnode.serverName" . }}
        {{- end }}
        {{- if and $tls.existingSecret $tls.caKey }}
        - --tls-ca=/etc/esbnode/ca/ca.crt
        {{- end }}
      volumeMounts:
        - {name: tokens, mountPath: /etc/esbnode/tokens, readOnly: true}
        {{- if and $tls.existingSecret $tls.caKey }}
        - {name: ca, mountPath: /etc/esbnode/ca, readOnly: true}
        {{- end }}
  volumes:
    {{- include "esbnode.secretVolume" (list "tokens" (include "esbnode.tokensSecret" .) "admin" "admin") | nindent 4 }}
    {{- if and $tls.existingSecret $tls.caKey }}
    {{- include "esbnode.secretVolume" (list "ca" $tls.existingSecret $tls.caKey "ca.crt") | nindent 4 }}
    {{- end }}
