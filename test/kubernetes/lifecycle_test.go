//go:build kubernetes

package kubernetes

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
)

// TestLifecycle takes a release with the chart's own timings from its install to its uninstall.
func TestLifecycle(t *testing.T) {
	began := time.Now()
	r := install(t, "--wait")
	t.Logf("install: %.0f s", time.Since(began).Seconds())
	t.Parallel()
	r.helm("test", "esb", "--timeout", patience.String())
	r.deploy(example + "restock.yaml")
	if table := r.kubectl("get", "assemblies"); !regexp.MustCompile(`(?m)^restock +True `).MatchString(table) {
		t.Errorf("the assembly is not shown as ready:\n%s", table)
	}
	tokens := r.tokens()

	traffic := r.startTraffic()
	traffic.smoothly("at rest", func() { traffic.flow() })
	traffic.phase("crash", func() {
		r.crash()
		r.awaitRestart(1)
	})
	traffic.smoothly("upgrade", func() { r.replaceNodes(3, "--wait", "--set", "podAnnotations.upgraded=once") })
	traffic.smoothly("scaling 3 to 5", func() { r.scale(5) })
	traffic.smoothly("scaling 5 to 2", func() { r.scale(2) })
	traffic.phase("forced deletion", func() {
		host, before := r.hostOf("ledger"), r.awaitNodes(2)
		r.kubectl("delete", "pod", host, "--force", "--grace-period", "0")
		if slices.Equal(r.awaitNodes(2), before) {
			t.Fatalf("the pod %s was not replaced", host)
		}
	})
	traffic.settle()
	if !slices.Equal(r.tokens(), tokens) {
		t.Error("the upgrades have changed the tokens")
	}
	if t.Failed() {
		return // while there are logs to show
	}

	began = time.Now()
	r.uninstall()
	t.Logf("uninstall, and the namespace's deletion: %.0f s", time.Since(began).Seconds())
}

// scale returns once the bus, too, has just that many live nodes.
func (r *release) scale(count int) {
	r.Helper()
	r.upgrade("--set", fmt.Sprint("replicas=", count))
	r.awaitNodes(count)
	r.await(func() error {
		members := decode[[]struct{ ID, State string }](r, r.must(r.esbnode("", "get", "nodes", "--output", "json")))
		live := 0
		for _, member := range members {
			if member.State == "live" {
				live++
			}
		}
		if live != count {
			return fmt.Errorf("the bus should have %d live nodes: %v", count, members)
		}
		return nil
	})
}

func (r *release) hostOf(service string) string {
	r.Helper()
	found := decode[[]struct{ Nodes []string }](r, r.must(r.esbnode("", "get", "services", r.namespace+"/"+service, "--output", "json")))
	if len(found) != 1 || len(found[0].Nodes) == 0 {
		r.Fatalf("no node hosts %s: %v", service, found)
	}
	return found[0].Nodes[0]
}

// uninstall leaves the Assembly resources in place, whose finalizers must not hold up the namespace's deletion.
func (r *release) uninstall() {
	r.Helper()
	kinds := strings.Fields(r.kubectl("api-resources", "--namespaced", "--verbs", "list,delete", "--output", "name"))
	kinds = slices.DeleteFunc(kinds, func(kind string) bool { return strings.HasPrefix(kind, "events") })
	// By name and not by label, since an object that lacks the labels is the likeliest to be left.
	objects := func() []string {
		all := strings.Fields(r.kubectl("get", strings.Join(kinds, ","), "--output", "name"))
		return slices.DeleteFunc(all, func(object string) bool {
			_, name, _ := strings.Cut(object, "/")
			return !strings.Contains(name, "esb")
		})
	}
	if before := objects(); !slices.Contains(before, "statefulset.apps/"+nodes) {
		r.Fatalf("the release is not among %v", before)
	}
	r.helm("uninstall", "esb", "--wait", "--timeout", patience.String())
	r.await(func() error {
		if left := objects(); len(left) > 0 {
			return fmt.Errorf("the uninstall has left %v", left)
		}
		return nil
	})
	r.kubectl("get", "assembly", "restock") // it is the user's, and stays
	r.kubectl("delete", "namespace", r.namespace, "--timeout", patience.String())
}
