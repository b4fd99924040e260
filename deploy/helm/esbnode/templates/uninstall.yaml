{{- $name := printf "%s-uninstall" (include "esbnode.fullname" .) }}
{{- $watched := include "esbnode.watched" . }}
{{- $hook := dict "helm.sh/hook" "post-delete" "helm.sh/hook-weight" "-1" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded,hook-failed" }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "esbnode.labels" (list . "uninstall") | nindent 4 }}
  annotations: {{- toYaml $hook | nindent 4 }}
{{ include "esbnode.grant" (dict "root" . "component" "uninstall" "account" $name "namespace" .Release.Namespace "purpose" "remove-test" "annotations" $hook "rules" (printf `
- {apiGroups: [""], resources: [pods], resourceNames: [%s-test], verbs: [delete]}` (include "esbnode.fullname" .))) }}
{{- range splitList "," $watched | compact }}
{{ include "esbnode.grant" (dict "root" $ "component" "uninstall" "account" $name "namespace" . "purpose" "remove-finalizers" "annotations" $hook "rules" `
- {apiGroups: [esbnode.dev], resources: [assemblies], verbs: [get, list, patch]}`) }}
{{- end }}
---
# Removes the finalizers that no node is left to remove, and the pod of `helm test`, which Helm would leave.
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $name }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "esbnode.labels" (list . "uninstall") | nindent 4 }}
  annotations:
    helm.sh/hook: post-delete
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 2
  # An image that cannot be pulled does not hold up the uninstall for long, and a failure's log stays for a while.
  activeDeadlineSeconds: 120
  ttlSecondsAfterFinished: 600
  template:
    metadata:
      labels: {{- include "esbnode.selector" (list . "uninstall") | nindent 8 }}
      {{- with .Values.jobAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      {{- include "esbnode.pod" . | nindent 6 }}
      serviceAccountName: {{ $name }}
      restartPolicy: Never
      containers:
        - name: uninstall
          {{- include "esbnode.container" . | nindent 10 }}
          {{- include "esbnode.task" . | nindent 10 }}
          args:
            - chart
            - uninstall
            - {{ quote .Release.Namespace }}
            - {{ include "esbnode.fullname" . }}-test
            {{- range splitList "," $watched | compact }}
            - {{ quote . }}
            {{- end }}
