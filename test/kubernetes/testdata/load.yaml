# What the driver's streams reach, beside the example's plugin. No service is idempotent, so no call is retried.
apiVersion: esbnode.dev/v1
kind: Assembly
metadata:
  name: load
spec:
  inbounds:
    - {http: {path: /call}, to: near-and-far}
    - {http: {path: /send}, to: relay, pattern: in-only}
  services:
    - name: near-and-far
      flow:
        - call: near
        - call: far
    - name: near
      http: {url: "http://driver/stamp"}
    - name: far
      placement: {replicas: 1}
      http: {url: "http://driver/stamp"}
    - name: relay
      flow:
        - send: ledger
    - name: ledger
      placement: {replicas: 1}
      http: {url: "http://driver/ledger"}
