package routing_test

import (
	"slices"
	"testing"
	"time"

	"github.com/esbnode/esbnode/pkg/routing"
)

func TestNewcomerLearnsRoutesAndClaimsInARoundTrip(t *testing.T) {
	s, _, _, _ := trio(t)
	d := s.start("d")
	s.runUntil(10*ms, func() bool { return d.Ready })
	d.wantProviders("stock", "a", "b", "c")
	s.wantAgreement()
}

func TestNewcomersShareAnswers(t *testing.T) {
	s, _, _, _ := trio(t)
	from := len(s.log)
	for _, id := range []string{"d", "e", "f", "g", "h", "i"} {
		s.start(id)
		s.run(5 * ms)
	}
	s.run(100 * ms)
	s.wantAgreement()
	answers := 0
	for _, r := range s.log[from:] {
		if r.Kind == routing.KindAnswer && r.Node == "a" {
			answers++
		}
	}
	if answers != 2 {
		t.Errorf("a answered six newcomers %d times, want once at once and once for the rest", answers)
	}
}

func TestNewcomerWaitsForASlowPeerOnTheRoster(t *testing.T) {
	s, _, _, c := trio(t)
	c.mute = true
	d := s.start("d")
	s.run(900 * ms)
	d.wantFlag("Ready", d.Ready, false)
	c.heal()
	s.runUntil(20*ms, func() bool { return d.Ready })
	s.wantAgreement()
}

func TestLoneNewcomerOutwaitsTheLeasesOfSilentOwners(t *testing.T) {
	s, a, b, c := trio(t)
	a.mute, b.mute, c.mute = true, true, true
	d := s.start("d")
	s.run(800 * ms)
	d.wantFlag("Ready", d.Ready, true)
	s.wantActors("queue/a", "a")
	s.run(second)
	s.wantActors("queue/a", "d")

	a.heal()
	b.heal()
	c.heal()
	s.run(second)
	s.wantAgreement()
}

func TestAlivesLeaveTheTableAlone(t *testing.T) {
	s, a, _, _ := trio(t)
	table := a.Table
	s.run(time.Minute)
	if a.Table != table {
		t.Error("a has a new table")
	}
}

func TestOnlyChangesTravel(t *testing.T) {
	s, a, b, _ := trio(t)
	from := len(s.log)
	a.host("stock", "orders")
	a.wantFlag("Announced", a.Announced, false)
	s.runUntil(10*ms, func() bool { return a.Announced })
	b.wantProviders("orders", "a")
	if e := s.log[from]; e.Kind != routing.KindEndpointsUp || !slices.Equal(e.Names, []string{"orders"}) {
		t.Errorf("a sent %+v", e.Event)
	}
}

func TestGapHealsItself(t *testing.T) {
	s, a, b, _ := trio(t)
	b.garbled = routing.KindEndpointsUp
	a.host("stock", "orders")
	s.run(10 * ms)
	b.wantProviders("orders")
	s.run(1100 * ms)
	b.wantProviders("orders", "a")
}

func TestRepeatsOfTheWholeLogChangeNothing(t *testing.T) {
	s, a, _, c := trio(t)
	a.host("orders")
	c.kill()
	s.run(3 * second)
	table := a.Table
	for _, r := range slices.Clone(s.log) {
		s.land(r.Event)
	}
	s.run(second)
	if a.Table != table {
		t.Error("a has a new table")
	}
	s.wantAgreement()
}

func TestRouteFailedIsRateLimitedAndRemovesTheRoute(t *testing.T) {
	s, a, b, _ := trio(t)
	b.garbled = routing.KindEndpointsDown
	a.host()
	for range 100 {
		a.RouteFailed("stock")
		a.step()
		s.run(ms)
	}
	s.wantEvents(routing.KindRouteFailed, 0, 1)
	b.wantProviders("stock", "b", "c")

	b.RouteFailed("stock") // which b does host
	s.run(second)
	a.wantProviders("stock", "b", "c")
}

func TestKilledNodeLosesTrafficAndItsQueueWithinThreeSeconds(t *testing.T) {
	for phase := time.Duration(0); phase < 500*ms; phase += 20 * ms {
		s, a, b, c := trio(t)
		s.run(phase)
		c.kill()
		s.run(2020 * ms)
		a.wantProviders("stock", "a", "b")
		b.wantProviders("stock", "a", "b")
		s.run(520 * ms)
		s.wantAgreement()
		s.wantActors("queue/c", routing.Pick("queue/c", []string{"a", "b"}))
	}
}

func TestNoticeIsVoidAfterALaterAlive(t *testing.T) {
	s, a, b, c := trio(t)
	c.mute = true
	s.runUntil(3*second, func() bool { return s.count(routing.KindFailed, 0) == 1 })
	// Nobody has read the notice yet. Let c's alive land just before it.
	notice := s.log[len(s.log)-1]
	s.log, s.latency = s.log[:len(s.log)-1], 0
	c.heal()
	s.run(0)
	s.land(notice.Event)

	s.run(second)
	s.wantEvents(routing.KindFailed, 0, 1)
	a.wantChanges(routing.PeerFailed, 0)
	b.wantChanges(routing.PeerFailed, 0)
	c.wantChanges(routing.Rejoined, 0)
	s.wantAgreement()
}

func TestFalselyAccusedNodeJoinsAgain(t *testing.T) {
	s, a, _, c := trio(t)
	incarnation := c.Incarnation
	c.paused = true
	s.run(5 * second)
	a.wantProviders("stock", "a", "b")

	c.heal()
	c.wantChanges(routing.WorkLost, 1)
	s.run(second)
	c.wantChanges(routing.Rejoined, 1)
	c.wantChanges(routing.PeerFailed, 0)
	if c.Incarnation == incarnation {
		t.Error("c kept its incarnation")
	}
	s.wantAgreement()
}

func TestNodeThatCannotReadIsFailed(t *testing.T) {
	s, a, _, c := trio(t)
	c.deaf = true
	s.run(3100 * ms)
	a.wantChanges(routing.PeerFailed, 1)
	s.run(time.Minute)
	a.wantProviders("stock", "a", "b")
	c.heal()
	s.run(second)
	s.wantAgreement()
}

func TestOutageAccusesNobodyAndDropsNoRoute(t *testing.T) {
	for _, outage := range []time.Duration{1200 * ms, 3 * second, 30 * second} {
		s, a, b, c := trio(t)
		for i, p := range []*process{a, b, c} {
			p.deaf, p.mute = true, true
			p.onChange = func() { p.wantProviders("stock", "a", "b", "c") }
			s.after(outage+time.Duration(i)*min(outage, 4*second), p.heal)
		}
		s.run(outage + 20*second)
		s.wantEvents(routing.KindFailed, 0, 0)
		s.wantAgreement()
	}
}

func TestSlowLogAccusesNobodyYetShowsFailures(t *testing.T) {
	s, a, _, c := trio(t)
	s.latency = 1200 * ms
	s.run(10 * time.Minute)
	s.wantEvents(routing.KindFailed, 0, 0)
	c.kill()
	s.run(time.Minute)
	a.wantChanges(routing.PeerFailed, 1)
}

func TestPeerWithSlowerAlivesIsNotAccused(t *testing.T) {
	s, _, _, _ := trio(t)
	s.config.AliveInterval = 5 * second
	s.start("d")
	s.run(time.Minute)
	s.wantEvents(routing.KindFailed, 0, 0)
}

func TestRestartReplacesTheEarlierIncarnationAtOnce(t *testing.T) {
	s, a, _, c := trio(t)
	c.kill()
	s.start("c", "orders")
	s.run(30 * ms)
	a.wantProviders("stock", "a", "b")
	s.wantAgreement()
}

func TestEarlierProcessGivesUpItsID(t *testing.T) {
	s, _, _, c := trio(t)
	c.paused = true
	s.run(5 * second)
	later := s.start("c")
	s.run(second)
	c.heal()
	c.wantChanges(routing.Superseded, 1)
	s.run(second)
	later.wantChanges(routing.Superseded, 0)
	s.wantAgreement()
}

func TestNodesJoinAgainOnANewLog(t *testing.T) {
	s, a, _, _ := trio(t)
	s.log = nil
	for _, p := range s.processes {
		p.cursor = 0
		p.Skip(s.now, 0)
		p.step()
	}
	a.wantProviders("stock", "a", "b", "c")
	s.run(second)
	s.wantAgreement()
}

func TestLoneNodeRecoversFromAnAliveThatTheLogLost(t *testing.T) {
	s, a, b, c := trio(t)
	b.kill()
	c.kill()
	s.run(5 * second)
	a.mute = true
	s.runUntil(second, func() bool { return a.appending })
	a.backlog, a.appending = nil, false // acknowledged, and never stored
	a.heal()
	s.run(20 * second)
	a.wantChanges(routing.Rejoined, 1)
	s.wantAgreement()
}
