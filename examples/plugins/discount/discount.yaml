# Beside the shop, on nodes that have the plugin:
#
#   curl localhost:8080/discount -d '{"sku": "tea", "count": 4}'
apiVersion: esbnode.dev/v1
kind: Assembly
metadata:
  name: discount
spec:
  inbounds:
    - http: {path: /discount}
      to: discount
  services:
    - name: discount
      plugin: {name: discount, config: {percent: 25}}
