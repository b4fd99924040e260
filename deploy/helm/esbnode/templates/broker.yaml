{{- if not .Values.kafka.brokers }}
{{- $name := printf "%s-broker" (include "esbnode.fullname" .) }}
# For trials only: the data outlives a restart of the container, but not the pod.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "esbnode.labels" (list . "broker") | nindent 4 }}
spec:
  replicas: 1
  # Two at once would be two Kafkas behind one name.
  strategy: {type: Recreate}
  selector:
    matchLabels: {{- include "esbnode.selector" (list . "broker") | nindent 6 }}
  template:
    metadata:
      labels: {{- include "esbnode.selector" (list . "broker") | nindent 8 }}
    spec:
      {{- include "esbnode.pod" . | nindent 6 }}
      automountServiceAccountToken: false
      containers:
        - name: broker
          {{- include "esbnode.container" . | nindent 10 }}
          args: [broker, "--listen=:9092", "--advertise={{ $name }}", --data-dir=/var/lib/esbnode/broker]
          {{- with include "esbnode.goMemoryLimit" .Values.broker.resources }}
          env: {{- nindent 12 . }}
          {{- end }}
          ports:
            - {name: kafka, containerPort: 9092}
          readinessProbe:
            tcpSocket: {port: kafka}
            periodSeconds: 2
          resources: {{- toYaml .Values.broker.resources | nindent 12 }}
          volumeMounts:
            - {name: data, mountPath: /var/lib/esbnode/broker}
      volumes:
        - {name: data, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "esbnode.labels" (list . "broker") | nindent 4 }}
spec:
  selector: {{- include "esbnode.selector" (list . "broker") | nindent 4 }}
  ports:
    - {name: kafka, port: 9092, targetPort: kafka}
{{- end }}
