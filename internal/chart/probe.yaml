# What `helm test` deploys for a moment. The names are fixed, so that tests add no new labels to the metrics.
apiVersion: esbnode.dev/v1
kind: Assembly
metadata:
  name: helm-test
  namespace: esbnode-helm-test
spec:
  inbounds:
    - http: {path: /esbnode-helm-test}
      to: stamp
  services:
    - name: stamp
      flow:
        - transform: {jq: '{stamped: .word}'}
    - name: relay
      flow:
        - call: stamp
        - send: receiver
    - name: receiver
      plugin: {name: esbnode-helm-test}
