package kube

import (
	"context"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/workqueue"

	"github.com/esbnode/esbnode/internal/deploy"
	"github.com/esbnode/esbnode/internal/registry"
	esbnodev1 "github.com/esbnode/esbnode/proto/esbnode/v1"
)

const (
	// workers is how many resources are acted on at once, so that a slow one holds up no other.
	workers = 4
	// surveyEvery is how often the nodes are asked how the assemblies stand.
	surveyEvery = 5 * time.Second
	// After a failure, the pause before the next try doubles from firstPause to lastPause.
	firstPause = time.Second
	lastPause  = time.Minute
	// A try that was rolled back has served on some nodes for a moment, so there it doubles from lastPause to this.
	lastRollbackPause = time.Hour
)

// controller brings the assemblies into line with their resources, while this node holds the claim.
type controller struct {
	*Agent
	deployer *deploy.Deployer
	api      resources
	// queue has the "namespace/name" of each resource to look at, once.
	queue workqueue.TypedRateLimitingInterface[string]
	// setbacks has the *setback of each resource whose spec could not be deployed.
	setbacks sync.Map
	// standings has how each resource's assembly stood when it was last asked about, by a survey or for its status.
	standings sync.Map
}

func newController(a *Agent, d *deploy.Deployer) *controller {
	return &controller{
		Agent: a, deployer: d, api: resources{a.client, d.Self.ID},
		queue: workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[string](firstPause/8, lastPause)),
	}
}

func (c *controller) run(ctx context.Context) {
	var working sync.WaitGroup
	defer working.Wait()
	defer c.queue.ShutDown()
	for range workers {
		working.Go(func() {
			for c.workOnNext(ctx) {
			}
		})
	}
	for _, store := range c.resources {
		for _, name := range store.ListKeys() {
			c.queue.Add(name)
		}
	}
	for {
		c.survey(ctx)
		select {
		case <-time.After(surveyEvery):
		case <-ctx.Done():
			return
		}
	}
}

// survey queues the resources whose assemblies stand otherwise than before, in one round of questions for all.
func (c *controller) survey(ctx context.Context) {
	now := map[string]*esbnodev1.Assembly{}
	for _, a := range c.deployer.Describe(ctx, func(r *registry.Revision) bool { return c.hasResource(r.FullName()) }) {
		now[a.Namespace+"/"+a.Name] = a
	}
	for _, store := range c.resources {
		for _, name := range store.ListKeys() {
			stored, _ := c.standings.Swap(name, now[name])
			if before, _ := stored.(*esbnodev1.Assembly); !proto.Equal(before, now[name]) {
				c.queue.Add(name)
			}
		}
	}
	for name := range c.standings.Range {
		if !c.hasResource(name.(string)) {
			c.standings.Delete(name)
		}
	}
}

func (c *controller) workOnNext(ctx context.Context) (more bool) {
	name, closed := c.queue.Get()
	if closed || ctx.Err() != nil {
		return false
	}
	defer c.queue.Done(name)
	switch err := c.reconcile(ctx, name); {
	case err == nil || ctx.Err() != nil:
		c.queue.Forget(name)
	case apierrors.IsConflict(err):
		c.queue.AddRateLimited(name)
	default:
		c.log.Warn("cannot act on an Assembly resource; trying again", "assembly", name, "error", err)
		c.queue.AddRateLimited(name)
	}
	return true
}
