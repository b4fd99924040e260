package cluster

import (
	"context"
	"fmt"
	"time"

	"github.com/esbnode/esbnode/pkg/routing"
)

func (c *Cluster) now() time.Duration { return time.Since(c.epoch) }

// step gives the machine an input, acts on what follows, and has the writer look for events.
func (c *Cluster) step(input func(now time.Duration)) {
	c.stepQuietly(input)
	select {
	case c.poke <- struct{}{}:
	default:
	}
}

func (c *Cluster) stepQuietly(input func(now time.Duration)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ctx.Err() != nil {
		return
	}
	now := c.now() // read once, or a deadline could fall unseen between Outbox and Tick
	input(now)
	u := c.machine.Tick(now)
	c.latest = u

	// The order matters: Quiesce and Await rely on the table, and a Run whose claim has
	// lapsed must see lost before Fresh can turn true again.
	previous := c.table.Swap(u.Table)
	c.incarnation.Store(u.Incarnation)
	c.offset.Store(c.next)
	for _, change := range u.Changes {
		c.handle(change)
	}
	if c.ctx.Err() == nil {
		c.freshUntil.Store(int64(u.FreshUntil))
	}
	c.launchRuns()

	if u.Table != previous || len(u.Changes) > 0 {
		close(*c.changed.Swap(new(make(chan struct{}))))
	}
	if c.stepped != nil {
		close(c.stepped)
		c.stepped = nil
	}
	c.timer.Reset(u.Wake - c.now())
}

func (c *Cluster) handle(change routing.Change) {
	name := change.Name
	switch change.Kind {
	case routing.PeerJoined:
		c.log.Info("peer joined", "peer", name)
	case routing.PeerLeaving:
		c.log.Info("peer is leaving", "peer", name)
		c.goroutines.Go(func() {
			if c.cfg.Quiesce != nil {
				c.cfg.Quiesce(c.ctx, name)
			}
			c.step(func(time.Duration) { c.machine.Confirm(name, change.Incarnation) })
		})
	case routing.PeerLeft:
		c.log.Info("peer left", "peer", name)
	case routing.PeerFailed:
		c.log.Info("peer failed", "peer", name)
		c.metrics.failed.Inc()
	case routing.PeerTerminated:
		c.log.Info("peer failed: its container has ended", "peer", name)
		c.metrics.failed.Inc()
		c.metrics.terminated.Inc()
	case routing.Rejoined:
		c.log.Warn("joining again: this node was declared failed, or broadcasts were lost")
		c.metrics.rejoins.Inc()
	case routing.Superseded:
		c.die(fmt.Errorf("%w, %q: give each node its own", ErrSuperseded, name))
	case routing.WorkAcquired:
		c.log.Info("claimed", "resource", name)
		c.addRun(name)
	case routing.WorkRecalled:
		c.log.Info("handing over", "resource", name)
		c.runs[name].cancel()
	case routing.WorkLost:
		c.log.Info("claim lost", "resource", name)
		c.runs[name].lose()
	}
}

// halt ends all work and all steps. The caller holds mu.
func (c *Cluster) halt(cause error) {
	c.freshUntil.Store(0)
	for _, r := range c.runs {
		r.lose()
	}
	c.stop(cause)
}

// die halts, and gives Fatal the reason. The caller holds mu.
func (c *Cluster) die(reason error) {
	if c.ctx.Err() == nil {
		c.halt(reason)
		c.fatal <- reason
	}
}

func (c *Cluster) keepTime() {
	for {
		select {
		case <-c.timer.C:
			c.step(func(time.Duration) {})
		case <-c.ctx.Done():
			return
		}
	}
}

// until waits for done, which it calls under mu after each step.
func (c *Cluster) until(ctx context.Context, done func() bool) error {
	for {
		c.mu.Lock()
		if done() {
			c.mu.Unlock()
			return nil
		}
		if c.stepped == nil {
			c.stepped = make(chan struct{})
		}
		stepped := c.stepped
		c.mu.Unlock()
		select {
		case <-stepped:
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-c.ctx.Done():
			return context.Cause(c.ctx)
		}
	}
}
