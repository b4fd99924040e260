# An Assembly resource, for a release that has the values in values.yaml:
#
#   kubectl apply -f examples/kubernetes/restock.yaml
#   kubectl wait --for condition=Ready assembly/restock
#   kubectl port-forward service/esb-esbnode 8080 &
#   curl localhost:8080/restock -d '{"sku": "coffee"}'    # {"order":18}
apiVersion: esbnode.dev/v1
kind: Assembly
metadata:
  name: restock
spec:
  inbounds:
    - http: {path: /restock}
      to: restock

  services:
    # Asks the warehouse for the item's stock, and says how many to order.
    - name: restock
      plugin: {name: restock, config: {floor: 25}}

    # Stands in for a real system. Two pods run it, and the others reach it through Kafka.
    - name: warehouse
      placement: {replicas: 2}
      flow:
        - transform: {jq: '{count: ({tea: 42, coffee: 7}[.sku] // 0)}'}
