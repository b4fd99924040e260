package componenttest

import (
	"cmp"
	"context"
	"errors"

	"github.com/esbnode/esbnode/pkg/components"
	"github.com/esbnode/esbnode/pkg/nmr"
)

const operation = "test-operation"

func (c InboundCase) scenarios() []scenario {
	lacks := unless(c.Trigger != nil, "Trigger")
	all := append(settingsScenarios(),
		scenario{"hands on the expected message", cmp.Or(lacks, unless(c.Check != nil, "Check")), func(r *rig) {
			r.must("the message", c.Check(c.originates(c.deploy(r).start(), "once started").In))
		}},
		scenario{"originates nothing unless started", lacks, func(r *rig) {
			u := c.deploy(r)
			c.originatesNothing(u, "before Start")
			c.originates(u.start(), "once started")
			u.stop().forget()
			c.originatesNothing(u, "after Stop")
		}},
		scenario{"starts again after a stop", lacks, func(r *rig) {
			c.originates(c.deploy(r).start().stop().start(), "once started again")
		}},
		scenario{"undeploys without having started", "", func(r *rig) {
			c.deploy(r).undeploy()
			r.expectNoGoroutines()
		}},
		scenario{"runs two generations side by side", lacks, c.twoGenerations},
		scenario{"originates concurrently", lacks, c.concurrently},
		scenario{"stop waits for exchanges under way", lacks, c.stopWaits},
		scenario{"stop returns when its context ends", lacks, c.stopGivesUp},
		scenario{"leaves no goroutine behind", lacks, func(r *rig) {
			u := c.deploy(r).start()
			c.originates(u, "once started")
			u.undeploy()
			r.expectNoGoroutines()
		}},
	)
	for _, pattern := range patterns() {
		all = append(all, scenario{"originates " + pattern.String(), lacks, func(r *rig) { c.follows(r, pattern) }})
	}
	return all
}

func deployInbound(r *rig, pattern nmr.Pattern, peer nmr.Handler) *unit {
	target := components.Target{To: nmr.Address{Name: peerName}, Pattern: pattern, Operation: operation}
	return r.deploy(components.Deployment{Target: target}, peer)
}

func (InboundCase) deploy(r *rig) *unit { return deployInbound(r, nmr.InOut, answerEmpty) }

// trigger does not go through launch: its goroutines are not the component's.
func (c InboundCase) trigger(ctx context.Context) <-chan error {
	result := make(chan error, 1)
	go func() { result <- c.Trigger(ctx) }()
	return result
}

func (r *rig) accepted(when string, trigger <-chan error) {
	r.must("Trigger "+when, await(r, "Trigger did not return", trigger))
}

func (c InboundCase) originates(u *unit, when string) nmr.Exchange {
	u.forget()
	u.rig.accepted(when, c.trigger(u.rig.ctx))
	return await(u.rig, "no exchange began "+when, u.originated)
}

func (c InboundCase) originatesNothing(u *unit, when string) {
	ctx, cancel := context.WithCancel(u.rig.ctx)
	defer cancel()
	trigger := c.trigger(ctx)
	refute(u.rig, "it began an exchange "+when, u.originated)
	cancel()
	_ = await(u.rig, "Trigger did not return", trigger) // it may well be turned away
}

func (c InboundCase) follows(r *rig, pattern nmr.Pattern) {
	verdicts := make(chan error, 1)
	u := deployInbound(r, pattern, func(ctx context.Context, x *nmr.Exchange) (*nmr.Message, error) {
		x.OnClose(func(_ context.Context, verdict error) error {
			offer(verdicts, verdict)
			return nil
		})
		return answerEmpty(ctx, x)
	})
	x := c.originates(u.start(), "once started")
	if x.Pattern != pattern || x.To.Name != peerName || x.In.Operation != operation {
		r.failf("the exchange is %s to %s with operation %q, and the target is %s to %s with %q",
			x.Pattern, x.To, x.In.Operation, pattern, peerName, operation)
	}
	if pattern == nmr.InOut || pattern == nmr.InOptionalOut {
		r.must("the verdict on a reply", await(r, "it did not close the exchange", verdicts))
	}
}

func (c InboundCase) twoGenerations(r *rig) {
	old := c.deploy(r).start()
	c.deploy(r).start().undeploy()
	c.originates(old, "in the old unit after an abandoned update")
	next := c.deploy(r).start()
	r.accepted("with both units started", c.trigger(r.ctx))
	old.undeploy()
	c.originates(next, "in the new unit after the old has gone")
}

func (c InboundCase) concurrently(r *rig) {
	u := c.deploy(r).start()
	var triggers []<-chan error
	for range concurrency {
		triggers = append(triggers, c.trigger(r.ctx))
	}
	ids := map[string]bool{}
	for _, trigger := range triggers {
		r.accepted("among many", trigger)
		ids[await(r, "not every trigger began an exchange", u.originated).In.ID] = true
	}
	if len(ids) < concurrency {
		r.failf("%d messages have only %d ids between them", concurrency, len(ids))
	}
}

// held returns a started unit with an exchange that lasts until release, and the result of that exchange.
func (c InboundCase) held(r *rig) (u *unit, release func(), outcome <-chan error) {
	hold, release := context.WithCancel(r.ctx)
	ended := make(chan error, 1)
	u = deployInbound(r, nmr.InOut, func(ctx context.Context, x *nmr.Exchange) (*nmr.Message, error) {
		select {
		case <-hold.Done():
		case <-ctx.Done():
		}
		offer(ended, ctx.Err())
		return answerEmpty(ctx, x)
	}).start()
	r.releases = append(r.releases, release)
	c.trigger(r.ctx)
	await(r, "no exchange began", u.originated)
	return u, release, ended
}

func (c InboundCase) stopWaits(r *rig) {
	u, release, outcome := c.held(r)
	stopped := u.stopping(r.ctx)
	refute(r, "Stop returned while an exchange was under way", stopped)
	release()
	r.must("Stop cut an exchange short", await(r, "the exchange did not end", outcome))
	r.must("Stop", await(r, "Stop did not return", stopped))
}

func (c InboundCase) stopGivesUp(r *rig) {
	u, _, _ := c.held(r)
	ctx, cancel := context.WithTimeout(r.ctx, quiet)
	defer cancel()
	if err := await(r, "Stop did not heed the end of its context", u.stopping(ctx)); errors.Is(err, errPanic) {
		r.must("Stop", err)
	}
}

func offer(c chan<- error, err error) {
	select {
	case c <- err:
	default:
	}
}
