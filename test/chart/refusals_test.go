//go:build kubernetes

package chart

import (
	"strings"
	"testing"
)

func TestBadValuesAreRefusedByName(t *testing.T) {
	t.Parallel()
	for values, want := range map[string]string{
		`replicaCount: 3`:                             "replicaCount",
		`kafka: {broker: "a:9092"}`:                   "broker",
		`kafka: {brokers: kafka}`:                     "brokers",
		`kafka: {brokers: ["PLAINTEXT://a:9092"]}`:    "brokers",
		`kafka: {sasl: {mechanism: gssapi}}`:          "scram-sha-512",
		`image: {tag: 1.10}`:                          "tag",
		`replicas: -1`:                                "replicas",
		`cluster: My_Bus`:                             "cluster",
		`tracing: {ratio: 2}`:                         "ratio",
		`tracing: {endpoint: "collector:4317"}`:       "endpoint",
		`config: {shop: {erp-url: a}}`:                "erp-url",
		`config: {shop: {values: {floor: 10}}}`:       "floor",
		`secrets: {../tokens: {}}`:                    "../tokens",
		`plugins: [{name: a, image: a}]`:              "path",
		`resources: {limits: {memory: 512m}}`:         "memory",
		`sidecars: [{name: a, image: a, envs: []}]`:   "envs",
		`networkPolicy: {httpFrom: [{}]}`:             "httpFrom",
		`kafka: {tls: {enabled: true}}`:               "need kafka.brokers",
		`tls: {serverName: a}`:                        "needs tls.existingSecret",
		`drain: {delaySeconds: 45}`:                   "less than drain.timeoutSeconds",
		`tracing: {headersSecret: a}`:                 "needs tracing.endpoint",
		`service: {httpPort: 9090}`:                   "must differ",
		`placementLabels: {node: a}`:                  "placementLabels.node is taken",
		`podLabels: {app.kubernetes.io/name: a}`:      "podLabels cannot set app.kubernetes.io/name",
		`sidecars: [{name: esbnode, image: a}]`:       "already has a container named esbnode",
		`extraVolumes: [{name: tls}]`:                 "keeps the name tls",
		`extraArgs: [--drain-timeout=5m]`:             "cannot have --drain-timeout",
		`extraEnv: [{name: ESBNODE_NODE_ID}]`:         "cannot have ESBNODE_NODE_ID",
		`assemblies: {watch: false, namespaces: [a]}`: "assemblies.watch is false",

		`kafka: {brokers: "a:1", sasl: {mechanism: plain}}`:                       "needs kafka.sasl.existingSecret",
		`kafka: {brokers: "a:1", sasl: {existingSecret: a}}`:                      "needs kafka.sasl.mechanism",
		`tls: {existingSecret: a, http: false, grpc: false}`:                      "both false",
		`autoscaling: {enabled: true, minReplicas: 11}`:                           "above autoscaling.maxReplicas",
		`{autoscaling: {enabled: true}, resources: {requests: null}}`:             "needs resources.requests.cpu",
		`plugins: [{name: a, image: a, path: /a}, {name: a, image: b, path: /b}]`: "two plugins are named a",
	} {
		if _, err := template("esb", values); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want a refusal with %q", values, err, want)
		}
	}
	if _, err := template("1.bus", ""); err == nil || !strings.Contains(err.Error(), "set fullnameOverride") {
		t.Errorf("a release name that no Service may have: got %v", err)
	}
}
