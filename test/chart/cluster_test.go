//go:build kubernetes

package chart

import (
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"testing"

	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/esbnode/esbnode/internal/chart"
)

// namespace is one that enforces the restricted level. The tests here start no pod in it.
type namespace struct {
	t    *testing.T
	name string
	api  dynamic.Interface
}

func newNamespace(t *testing.T) namespace {
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(clientcmd.NewDefaultClientConfigLoadingRules(), nil).ClientConfig()
	if err != nil {
		t.Fatal(err)
	}
	config.QPS = -1
	n := namespace{t, "chart-test-" + strings.ToLower(rand.Text()[:8]), dynamic.NewForConfigOrDie(config)}
	n.kubectl(fmt.Sprintf(`apiVersion: v1
kind: Namespace
metadata:
  name: %s
  labels: {pod-security.kubernetes.io/enforce: restricted, pod-security.kubernetes.io/warn: restricted}`, n.name), "create", "-f-")
	t.Cleanup(func() { n.kubectl("", "delete", "namespace", n.name, "--wait=false") })
	return n
}

func (n namespace) kubectl(stdin string, args ...string) string {
	n.t.Helper()
	out, err := run(stdin, "kubectl", append([]string{"--namespace", n.name}, args...)...)
	if err != nil {
		n.t.Fatal(err)
	}
	return out
}

func TestTheAPIServerAcceptsEveryObject(t *testing.T) {
	t.Parallel()
	n := newNamespace(t)
	n.kubectl("", "wait", "--for=create", "serviceaccount/default") // not even a dry run admits a pod before
	for _, values := range []string{"networkPolicy: {enabled: true}\ningress: {enabled: true}", everything(t)} {
		r := render(t, values, "--namespace="+n.name, "--set=assemblies.namespaces={"+n.name+"}")
		// The Prometheus Operator's kinds are unknown here. A pod that breaks the security level is a warning.
		list := r.json(`{apiVersion: "v1", kind: "List", items: map(select(.apiVersion | startswith("monitoring") | not))}`)
		n.kubectl(list, "apply", "--server-side", "--force-conflicts", "--dry-run=server", "--validate=strict", "--warnings-as-errors", "-f-")
	}
}

func TestFillTokensKeepsThoseThatExist(t *testing.T) {
	t.Parallel()
	n := newNamespace(t)
	n.kubectl("", "create", "secret", "generic", "tokens", "--from-literal=admin=ours", "--from-literal=client=")
	fill := func(want ...string) []string {
		if filled, err := chart.FillTokens(t.Context(), n.api, n.name, "tokens"); err != nil || !slices.Equal(filled, want) {
			t.Fatalf("filled %v, %v; want %v", filled, err, want)
		}
		return strings.Fields(n.kubectl("", "get", "secret/tokens", `-o=go-template={{range .data}}{{base64decode .}} {{end}}`))
	}
	tokens := fill("client", "plugin")
	if len(tokens) != 3 || tokens[0] != "ours" || tokens[1] == tokens[2] || len(tokens[1]) < 26 {
		t.Errorf("the tokens are %q", tokens)
	}
	if again := fill(); !slices.Equal(tokens, again) {
		t.Errorf("the tokens %q became %q", tokens, again)
	}
	if _, err := chart.FillTokens(t.Context(), n.api, n.name, "absent"); err == nil {
		t.Error("a Secret that does not exist is no error")
	}
}

// needCRD leaves the cluster as it was. A test that calls it does not run in parallel.
func (n namespace) needCRD() {
	const crd = "crd/assemblies.esbnode.dev"
	if n.kubectl("", "get", crd, "--ignore-not-found") == "" {
		n.kubectl(render(n.t, "").json(`all("CustomResourceDefinition")`), "create", "-f-")
		n.t.Cleanup(func() { n.kubectl("", "delete", crd, "--timeout=1m") })
		n.kubectl("", "wait", "--for=condition=Established", crd)
	}
}

func TestARenderHeedsWhatTheClusterHas(t *testing.T) {
	n := newNamespace(t)
	n.needCRD()
	n.kubectl(render(t, "replicas: 0", "--namespace="+n.name).json(`set`), "create", "-f-")
	r := render(t, "autoscaling: {enabled: true}", "--namespace="+n.name, "--dry-run=server", "--is-upgrade")
	r.expect(`[all("CustomResourceDefinition")]`, `[]`)
	r.expect(`set.spec.replicas`, `0`)
}

func TestUninstallRemovesOnlyOurFinalizer(t *testing.T) {
	n := newNamespace(t)
	uninstall := func() {
		if err := chart.Uninstall(t.Context(), n.api, n.name, "esb-esbnode-test", []string{n.name}); err != nil {
			t.Fatal(err)
		}
	}
	uninstall() // with nothing to do, and perhaps no CRD
	n.needCRD()
	const assembly = "---\napiVersion: esbnode.dev/v1\nkind: Assembly\nspec: {}\nmetadata: {name: %s, finalizers: [esbnode.dev/undeploy, %s]}\n"
	resources := fmt.Sprintf(assembly, "shared", "example.com/hold")
	for i := range 25 { // several pages
		resources += fmt.Sprintf(assembly, fmt.Sprint("a", i), "")
	}
	n.kubectl(resources, "create", "-f-")
	defer n.kubectl("", "patch", "assembly/shared", "--type=merge", `--patch={"metadata": {"finalizers": null}}`)
	n.kubectl("", "delete", "assembly/a0", "--wait=false")

	uninstall()
	if left := strings.Fields(n.kubectl("", "get", "assemblies", "-o=name")); len(left) != 25 {
		t.Errorf("all but the deleted one should be left: %v", left)
	}
	if got := n.kubectl("", "get", "assemblies", "-o=jsonpath={.items[*].metadata.finalizers[*]}"); got != "example.com/hold" {
		t.Errorf("the finalizers are %q", got)
	}
}
