package kube

import (
	"context"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/esbnode/esbnode/internal/cluster"
	"github.com/esbnode/esbnode/internal/deploy"
	"github.com/esbnode/esbnode/pkg/nmr"
)

// claim is held by the one node that acts on the resources.
const claim = "kubernetes/assemblies"

// WatchAssemblies follows the names of the Assembly resources. While it can, the node
// offers to be the one that deploys them. Call it before anything calls Managed.
func (a *Agent) WatchAssemblies(d *deploy.Deployer) {
	var (
		acting  atomic.Pointer[controller]
		mu      sync.Mutex
		working = map[string]bool{} // the namespaces that can be watched
	)
	work := cluster.Work{Resource: claim, Run: func(ctx context.Context, _ <-chan struct{}) {
		c := newController(a, d)
		acting.Store(c)
		defer acting.Store(nil)
		c.run(ctx)
	}}
	mu.Lock() // no offer is made until every store is there
	defer mu.Unlock()
	for namespace := range a.resources {
		a.resources[namespace] = a.watch(watcher{
			resource: Assemblies, namespace: namespace,
			seen: func(s *sighting) {
				if c := acting.Load(); c != nil {
					c.queue.Add(s.Namespace + "/" + s.Name)
				}
			},
			working: func(works bool) {
				mu.Lock()
				defer mu.Unlock()
				if working[namespace] = true; !works {
					delete(working, namespace)
				}
				if len(working) > 0 {
					d.Bus.Cluster().Offer(work)
				} else {
					d.Bus.Cluster().Withdraw(claim)
				}
			},
		})
	}
}

// Managed refuses an operator's change to an assembly that has a resource, which would only be undone.
func (a *Agent) Managed(assembly string) error {
	if !a.hasResource(assembly) {
		return nil
	}
	namespace, name, _ := strings.Cut(assembly, "/")
	return nmr.Errorf(nmr.CodeInvalid,
		"assembly %s belongs to a Kubernetes resource: change that instead, as with `kubectl -n %s edit assembly %s`", assembly, namespace, name)
}

func (a *Agent) hasResource(assembly string) bool {
	namespace, _, _ := strings.Cut(assembly, "/")
	store := a.resources[namespace]
	if store == nil {
		return false
	}
	_, exists, _ := store.GetByKey(assembly)
	return exists
}
