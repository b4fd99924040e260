//go:build kubernetes

package kubernetes

import (
	"fmt"
	"strings"
	"testing"
)

// TestAssemblyResource follows the example through its mistakes, updates and deletion, and then takes the API server away.
func TestAssemblyResource(t *testing.T) {
	r := install(t, "--set", "replicas=2,minReadySeconds=0,drain.delaySeconds=1")
	t.Parallel()
	r.awaitNodes(2)
	good := r.read(example + "restock.yaml")

	t.Log("an invalid resource")
	r.apply(strings.Replace(good, "placement:", "placment:", 1))
	r.awaitStatus(1, "False", "Invalid", "placment")
	r.expectNoRestock()

	t.Log("its correction")
	r.apply(good)
	r.awaitStatus(2, "True", "Running", "")
	r.expectOrder(18)

	t.Log("an update that only the plugin can refuse")
	r.apply(strings.Replace(good, "floor: 25", "floor: 0", 1))
	r.awaitStatus(3, "False", "Failed", "floor")
	r.expectOrder(18)

	t.Log("a good update")
	r.apply(strings.Replace(good, "floor: 25", "floor: 30", 1))
	r.awaitStatus(4, "True", "Running", "")
	r.expectOrder(23)

	t.Log("the command, on the resource's assembly")
	for _, args := range [][]string{{"apply", "--file", "-"}, {"delete", "restock"}} {
		_, err := r.esbnode(good, append(args, "--namespace", r.namespace)...)
		if err == nil || !strings.Contains(err.Error(), "belongs to a Kubernetes resource") {
			t.Errorf("esbnode %s should be refused, and gave: %v", args[0], err)
		}
	}
	r.expectOrder(23)

	t.Log("the resource's deletion")
	r.kubectl("delete", "assembly", "restock", "--timeout", patience.String())
	r.expectNoRestock()

	t.Log("nodes that cannot reach the API server")
	r.deploy(example + "restock.yaml")
	r.deploy("testdata/load.yaml")
	// Nothing listens on that port of the pod's own loopback.
	r.replaceNodes(2, "--set-json",
		`extraEnv=[{"name":"KUBERNETES_SERVICE_HOST","value":"127.0.0.1"},{"name":"KUBERNETES_SERVICE_PORT","value":"1"}]`)
	for ordinal := range 2 {
		r.await(func() error {
			if !strings.Contains(r.kubectl("logs", pod(ordinal)), "cannot watch Kubernetes") {
				return fmt.Errorf("%s has not said that the API server is away", pod(ordinal))
			}
			return nil
		})
	}
	traffic := r.startTraffic()
	traffic.smoothly("without the API server", func() { traffic.flow() })
	traffic.settle()
}

// awaitStatus waits for the Ready condition of that generation, and for an Event that says the same.
func (r *release) awaitStatus(generation int, status, reason, mention string) {
	r.Helper()
	const ready = `.status.conditions[?(@.type=="Ready")]`
	want := fmt.Sprint(generation, " ", generation, " ", status, " ", reason)
	r.await(func() error {
		got := r.kubectl("get", "assembly", "restock", "--output",
			"jsonpath={.status.observedGeneration} {"+ready+"['observedGeneration','status','reason','message']}")
		if !strings.HasPrefix(got, want) || !strings.Contains(got, mention) {
			return fmt.Errorf("the status is %q, and should be %q with %q", got, want, mention)
		}
		events := r.kubectl("get", "events", "--output", "jsonpath={.items[*].message}",
			"--field-selector", "involvedObject.kind=Assembly,involvedObject.name=restock,reason="+reason)
		if events == "" || !strings.Contains(events, mention) {
			return fmt.Errorf("no %s Event has %q: %q", reason, mention, events)
		}
		return nil
	})
}

func (r *release) askRestock(ordinal int) (string, error) {
	return r.post("pods/"+pod(ordinal)+":8080", "/restock", `{"sku": "coffee"}`)
}

func (r *release) expectOrder(count int) {
	r.Helper()
	for ordinal := range 2 {
		if got, want := r.must(r.askRestock(ordinal)), fmt.Sprintf(`{"order":%d}`, count); got != want {
			r.Errorf("%s answers %s, and not %s", pod(ordinal), got, want)
		}
	}
}

func (r *release) expectNoRestock() {
	r.Helper()
	for ordinal := range 2 {
		if answer, err := r.askRestock(ordinal); err == nil || !strings.Contains(err.Error(), "NotFound") {
			r.Errorf("%s should not know the path, and gave %q, %v", pod(ordinal), answer, err)
		}
	}
	listed := r.must(r.esbnode("", "get", "assemblies", "--all-namespaces", "--output", "json"))
	if len(decode[[]any](r, listed)) > 0 {
		r.Errorf("the bus should have no assembly: %s", listed)
	}
}
