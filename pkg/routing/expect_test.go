package routing_test

import (
	"slices"
	"testing"
	"time"

	"github.com/esbnode/esbnode/pkg/routing"
)

// trio returns three nodes at rest with default settings. Each hosts "stock" and reads its own queue.
func trio(t *testing.T) (s *sim, a, b, c *process) {
	s = newSim(t, 1)
	for _, id := range []string{"a", "b", "c"} {
		s.work = append(s.work, routing.Work{Resource: "queue/" + id, Home: id})
	}
	a = s.start("a", "stock")
	s.run(130 * ms)
	b = s.start("b", "stock")
	s.run(130 * ms)
	c = s.start("c", "stock")
	s.run(3050 * ms) // to a moment with no alive in flight
	s.wantAgreement()
	return s, a, b, c
}

func (p *process) wantProviders(service string, want ...string) {
	p.sim.t.Helper()
	if got := p.Table.Providers(service); !slices.Equal(got, want) {
		p.sim.t.Fatalf("at %v, %s has %s on %v, want %v", p.sim.now, p.id, service, got, want)
	}
}

func (s *sim) wantActors(resource string, want ...string) {
	s.t.Helper()
	if got := s.actors(resource); !slices.Equal(got, want) {
		s.t.Fatalf("at %v, %s is with %v, want %v", s.now, resource, got, want)
	}
}

func (s *sim) wantEvents(kind routing.Kind, from, want int) {
	s.t.Helper()
	if got := s.count(kind, from); got != want {
		s.t.Fatalf("at %v, the log has %d events of kind %d, want %d", s.now, got, kind, want)
	}
}

func (p *process) wantChanges(kind routing.ChangeKind, want int) {
	p.sim.t.Helper()
	got := 0
	for _, change := range p.history {
		if change.Kind == kind {
			got++
		}
	}
	if got != want {
		p.sim.t.Fatalf("at %v, %s has seen %d changes of kind %d, want %d", p.sim.now, p.id, got, kind, want)
	}
}

func (p *process) wantFlag(name string, got, want bool) {
	p.sim.t.Helper()
	if got != want {
		p.sim.t.Fatalf("at %v, %s has %s = %v", p.sim.now, p.id, name, got)
	}
}

// runUntil fails unless ok comes true within d.
func (s *sim) runUntil(d time.Duration, ok func() bool) {
	s.t.Helper()
	for end := s.now + d; !ok(); s.run(ms) {
		if s.now >= end {
			s.t.Fatalf("at %v, still waiting after %v", s.now, d)
		}
	}
}
