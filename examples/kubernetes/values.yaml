# The chart's values for restock.yaml, which needs the plugin in ../plugins/restock. From the repository's root:
#
#   make image
#   make image PROGRAM=./examples/plugins/restock
#
# Load or push dist/esbnode.tar and dist/restock.tar, name them here, and then:
#
#   helm install esb deploy/helm/esbnode -f examples/kubernetes/values.yaml --set kafka.brokers=kafka:9092 --wait
#   kubectl apply -f examples/kubernetes/restock.yaml
image:
  repository: localhost/esbnode
  tag: dev

plugins:
  - name: restock
    image: localhost/restock:dev
    path: /restock
