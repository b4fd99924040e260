# Beside the shop, on nodes that have the plugin:
#
#   curl localhost:8080/restock -d '{"sku": "coffee"}'
apiVersion: esbnode.dev/v1
kind: Assembly
metadata:
  name: restock
spec:
  inbounds:
    - http: {path: /restock}
      to: restock
  services:
    - name: restock
      plugin: {name: restock, config: {floor: 25}}
