package cluster

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/esbnode/esbnode/pkg/routing"
)

// Work is something that exactly one node should be doing, such as reading a queue.
type Work struct {
	Resource string
	// Home, if set, is the node that owns the work whenever that node is in the table.
	Home string
	// Candidates are the nodes that may own it otherwise; nil means any live node. An owner
	// keeps the work for as long as it is one of them.
	Candidates []string
	// Run does the work while this node holds the claim, and checks Fresh before each effect.
	// When ctx ends it finishes what is in flight and returns, and the claim is released.
	// If lost is closed too, the claim is gone already, and Run returns without further
	// effects. If it returns by itself, the claim is released and tried again after a pause.
	// Two Runs of one resource never overlap on a node.
	Run func(ctx context.Context, lost <-chan struct{})
}

type run struct {
	launch func()
	cancel func()
	lose   func()
}

// SetWork gives the whole list of the cluster's single-owner work, but for what is offered.
// A Run that has begun is not affected by a new Run for its resource.
func (c *Cluster) SetWork(work []Work) { c.changeWork(func() { c.listed = work }) }

// Offer adds one piece of work, which this node can do until it withdraws the offer.
func (c *Cluster) Offer(work Work) { c.changeWork(func() { c.offered[work.Resource] = work }) }

// Withdraw takes back an offer, and hands the work over if this node has it.
func (c *Cluster) Withdraw(resource string) { c.changeWork(func() { delete(c.offered, resource) }) }

func (c *Cluster) changeWork(change func()) {
	c.step(func(time.Duration) {
		if c.workStopped {
			return
		}
		change()
		c.work = maps.Clone(c.offered)
		for _, w := range c.listed {
			c.work[w.Resource] = w
		}
		list := make([]routing.Work, 0, len(c.work))
		for _, w := range c.work {
			list = append(list, routing.Work{Resource: w.Resource, Home: w.Home, Candidates: slices.Clone(w.Candidates)})
		}
		c.machine.SetWork(list)
	})
}

// StopWork hands over all work, for good. It returns once every Run has returned and, unless
// Kafka is away, the releases have come back from the log.
func (c *Cluster) StopWork(ctx context.Context) error {
	var held []string
	c.step(func(time.Duration) {
		c.workStopped, held = true, slices.Collect(maps.Keys(c.runs))
		c.machine.SetWork(nil)
	})
	ours := func(resource string) bool {
		owner, _ := c.Table().Owner(resource)
		return owner == c.cfg.NodeID
	}
	return c.until(ctx, func() bool {
		return len(c.runs) == 0 && (!c.Fresh() || !slices.ContainsFunc(held, ours))
	})
}

// addRun prepares the Run of a resource that has been claimed. The caller holds mu.
func (c *Cluster) addRun(resource string) {
	work, lost := c.work[resource], make(chan struct{})
	ctx, cancel := context.WithCancel(c.ctx)
	c.runs[resource] = &run{
		cancel: cancel,
		lose:   sync.OnceFunc(func() { close(lost); cancel() }),
		launch: func() {
			work.Run(ctx, lost)
			cancel()
			c.step(func(now time.Duration) {
				delete(c.runs, resource)
				c.machine.Done(now, resource)
			})
		},
	}
}

// launchRuns starts the Runs that the last step added, now that Fresh is true for them.
func (c *Cluster) launchRuns() {
	for _, change := range c.latest.Changes {
		if change.Kind == routing.WorkAcquired {
			go c.runs[change.Name].launch()
		}
	}
}
