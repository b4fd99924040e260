// Package cluster holds the tests of whole clusters inside one process. They run
// on the embedded broker, or on the real Kafka that ESBNODE_TEST_KAFKA names.
package cluster
