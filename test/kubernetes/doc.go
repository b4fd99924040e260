// Package kubernetes tests the chart, the image and the nodes together on a real cluster, through helm
// and kubectl. Its tests need the build tag "kubernetes", and "make test-kubernetes" runs them on a
// throwaway cluster. On any other, give them these, and a kubeconfig that may create namespaces and CRDs:
//
//	ESBNODE_TEST_KAFKA        the brokers, as pods reach them; topics named esbnode-test-* stay there
//	ESBNODE_TEST_REGISTRY     what comes before /esbnode, /restock and /driver in the images' names
//	ESBNODE_TEST_TAG          their tag
//	ESBNODE_TEST_PULL_POLICY  Always, IfNotPresent or Never
//
// "make image" builds those three from ./cmd/esbnode, ./examples/plugins/restock and ./test/kubernetes/driver.
package kubernetes
