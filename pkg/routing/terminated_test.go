package routing_test

import (
	"testing"

	"github.com/esbnode/esbnode/pkg/routing"
)

func (p *process) hearOfEnd(of *process) {
	p.Terminated(p.sim.now, of.id, of.Incarnation)
	p.step()
}

func TestTerminationIsAnnouncedInARoundTrip(t *testing.T) {
	s, a, b, c := trio(t)
	from := len(s.log)
	c.kill()
	a.hearOfEnd(c)
	a.hearOfEnd(c)
	a.wantProviders("stock", "a", "b")
	s.run(10 * ms)
	b.wantProviders("stock", "a", "b")
	b.wantChanges(routing.PeerTerminated, 1)
	s.run(10 * ms)
	s.wantAgreement()
	s.wantEvents(routing.KindFailed, from, 1)
}

func TestStragglingAliveDoesNotReviveATerminatedPeer(t *testing.T) {
	s, a, b, c := trio(t)
	c.lag, a.lag = 100*ms, 150*ms
	s.runUntil(second, func() bool { return c.appending })
	from := len(s.log)
	c.kill()
	a.hearOfEnd(c)
	s.run(110 * ms)
	if last := s.log[len(s.log)-1]; last.Node != "c" || last.Kind != routing.KindAlive {
		t.Fatalf("the last event is %+v, and not the straggler", last.Event)
	}
	a.wantProviders("stock", "a", "b")
	s.run(250 * ms)
	s.wantEvents(routing.KindFailed, from, 1)
	b.wantProviders("stock", "a", "b")
}

func TestTerminationSparesTheSuccessor(t *testing.T) {
	s, a, _, c := trio(t)
	c.kill()
	successor := s.start("c", "stock")
	s.run(200 * ms)
	from := len(s.log)
	a.hearOfEnd(c)
	successor.hearOfEnd(c)
	s.run(3 * second)
	s.wantEvents(routing.KindFailed, from, 0)
	s.wantAgreement()
}
