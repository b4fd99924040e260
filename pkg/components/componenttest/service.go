package componenttest

import (
	"bytes"
	"cmp"
	"context"
	"reflect"

	"github.com/esbnode/esbnode/pkg/components"
	"github.com/esbnode/esbnode/pkg/nmr"
)

func (c ServiceCase) scenarios() []scenario {
	all := append(settingsScenarios(),
		scenario{"gives the expected reply", unless(c.Check != nil, "Check"), func(r *rig) {
			c.serves(c.deploy(r).start(), "once started")
		}},
		scenario{"serves from deploy to undeploy", "", func(r *rig) {
			u := c.deploy(r)
			c.serves(u, "before Start")
			c.serves(u.start(), "once started")
			c.serves(u.stop(), "after Stop")
		}},
		scenario{"originates nothing unless started", "", func(r *rig) {
			u := c.deploy(r)
			refute(r, "it began an exchange before Start", u.originated)
			u.start().stop().forget()
			refute(r, "it began an exchange after Stop", u.originated)
		}},
		scenario{"starts again after a stop", "", func(r *rig) {
			c.serves(c.deploy(r).start().stop().start(), "once started again")
		}},
		scenario{"undeploys without having started", "", func(r *rig) {
			c.deploy(r).undeploy()
			r.expectNoGoroutines()
		}},
		scenario{"runs two generations side by side", "", c.twoGenerations},
		scenario{"serves concurrently", "", c.concurrently},
		scenario{"leaves the request unchanged", "", c.leavesRequest},
		scenario{"returns when its context ends", unless(c.Blocking != nil, "Blocking"), c.givesUp},
		scenario{"leaves no goroutine behind", "", func(r *rig) {
			u := c.deploy(r).start()
			c.serves(u, "once started")
			u.undeploy()
			r.expectNoGoroutines()
		}},
	)
	for _, pattern := range patterns() {
		all = append(all, scenario{"answers " + pattern.String(), "", func(r *rig) {
			r.do("the exchange", c.exchange(c.deploy(r).start(), pattern, c.request()))
		}})
	}
	return all
}

func (c ServiceCase) deploy(r *rig) *unit {
	peer := c.Peer
	if peer == nil {
		peer = answerEmpty
	}
	u := r.deploy(components.Deployment{Service: subjectName}, peer)
	if u.Serve == nil {
		r.failf("the unit has no Serve")
	}
	return u
}

func (c ServiceCase) request() *nmr.Message { return deepCopy(cmp.Or(c.Request, &nmr.Message{})) }

// exchange goes through a router, which turns an illegal answer into an error.
func (c ServiceCase) exchange(u *unit, pattern nmr.Pattern, in *nmr.Message) func(context.Context) error {
	return func(ctx context.Context) error {
		x := &nmr.Exchange{Pattern: pattern, To: nmr.Address{Name: subjectName}, In: in}
		reply, err := nmr.NewChannel(routerTo(subjectName, u.Serve).Deliver, nmr.Limits{}).Begin(ctx, x)
		if x.Listening() {
			_ = x.Close(ctx, nil) // done is always legal here
		}
		if reply != nil && c.Check != nil {
			return c.Check(reply)
		}
		return err
	}
}

func (c ServiceCase) serves(u *unit, when string) {
	u.rig.do("a call "+when, c.exchange(u, nmr.InOut, c.request()))
}

func (c ServiceCase) twoGenerations(r *rig) {
	old := c.deploy(r).start()
	c.deploy(r).start().undeploy()
	c.serves(old, "to the old unit after an abandoned update")
	next := c.deploy(r).start()
	c.serves(old, "to the old unit beside the new")
	c.serves(next, "to the new unit beside the old")
	old.undeploy()
	c.serves(next, "to the new unit after the old has gone")
}

func (c ServiceCase) concurrently(r *rig) {
	u := c.deploy(r).start()
	var calls []<-chan error
	for range concurrency {
		calls = append(calls, r.launch(r.ctx, c.exchange(u, nmr.InOut, c.request())))
	}
	for _, call := range calls {
		r.must("one of many calls", await(r, "one of many calls did not return", call))
	}
}

func (c ServiceCase) leavesRequest(r *rig) {
	u := c.deploy(r).start()
	for _, pattern := range patterns() {
		in := c.request()
		in.ID = cmp.Or(in.ID, nmr.NewID()) // or the channel would pass on a copy
		before := deepCopy(in)
		r.do("the exchange", c.exchange(u, pattern, in))
		if !reflect.DeepEqual(in, before) {
			r.failf("the request was changed from\n%+v\nto\n%+v", before, in)
		}
	}
}

func (c ServiceCase) givesUp(r *rig) {
	ctx, cancel := context.WithCancel(r.ctx)
	defer cancel()
	call := r.launch(ctx, c.exchange(c.deploy(r).start(), nmr.InOut, deepCopy(c.Blocking)))
	refute(r, "the Blocking request did not block", call)
	cancel()
	_ = await(r, "Serve did not heed the end of its context", call)
}

func deepCopy(m *nmr.Message) *nmr.Message {
	clone := m.Clone()
	clone.Body = bytes.Clone(m.Body)
	for i, part := range clone.Attachments {
		clone.Attachments[i].Data = bytes.Clone(part.Data)
	}
	return clone
}
