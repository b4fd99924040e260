apiVersion: v2
name: esbnode
description: A distributed enterprise service bus over Kafka
type: application
version: 0.1.0
appVersion: dev
# Sidecars that outlive the node's drain need 1.29.
kubeVersion: ">=1.29.0-0"
