# The test fills in the words in capitals.
apiVersion: v1
kind: Pod
metadata:
  name: driver
  labels: {app: driver}
spec:
  restartPolicy: Never # its records would be gone
  activeDeadlineSeconds: 1800
  terminationGracePeriodSeconds: 1
  automountServiceAccountToken: false
  securityContext:
    runAsNonRoot: true
    seccompProfile: {type: RuntimeDefault}
  containers:
    - name: driver
      image: IMAGE
      imagePullPolicy: PULL_POLICY
      args: [load, "esb-esbnode:8080"]
      securityContext:
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
---
apiVersion: v1
kind: Service
metadata:
  name: driver
spec:
  selector: {app: driver}
  ports:
    - {port: 80, targetPort: 8080}
