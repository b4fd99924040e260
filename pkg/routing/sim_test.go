package routing_test

import (
	"container/heap"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/esbnode/esbnode/pkg/routing"
)

const (
	ms     = time.Millisecond
	second = time.Second
)

// sim is a cluster of machines around a simulated log, on a simulated clock. A run depends
// on nothing but its seed. It fails its test whenever two processes may act on one resource.
type sim struct {
	t      testing.TB
	rand   *rand.Rand
	now    time.Duration
	agenda agenda

	config  routing.Config
	latency time.Duration // from sending an event to reading it, when nothing is wrong
	grain   time.Duration // records that land within one grain are read together
	repeats float64       // the share of events that land a second time, up to 3 s later
	work    []routing.Work

	log       []record
	readAt    time.Duration // of the latest reading that is scheduled
	processes []*process    // those that are running or paused
}

type record struct {
	routing.Event
	readable time.Duration
}

func newSim(t testing.TB, seed uint64) *sim {
	return &sim{t: t, rand: rand.New(rand.NewPCG(seed, 0)), latency: 4 * ms}
}

func (s *sim) land(e routing.Event) {
	readable := s.now + s.latency/2
	if s.grain > 0 {
		readable = readable.Truncate(s.grain) + s.grain
	}
	s.log = append(s.log, record{e, readable})
	if readable > s.readAt {
		s.readAt = readable
		s.after(readable-s.now, func() {
			for _, p := range s.processes {
				p.read()
			}
		})
	}
}

// actors returns the ids of the processes that may act on resource now.
func (s *sim) actors(resource string) (ids []string) {
	for _, p := range s.processes {
		if p.acts(resource) {
			ids = append(ids, p.id)
		}
	}
	return ids
}

// disagreement says how the cluster falls short of rest, or returns "".
func (s *sim) disagreement() string {
	members, providers := map[string]uint64{}, map[string][]string{}
	for _, p := range s.processes {
		if _, twice := members[p.id]; twice {
			return "two processes are " + p.id
		}
		members[p.id] = p.Incarnation
		for _, service := range p.services {
			providers[service] = append(providers[service], p.id)
			slices.Sort(providers[service])
		}
	}
	owners := map[string]string{}
	for _, w := range s.work {
		actors := s.actors(w.Resource)
		if _, home := members[w.Home]; len(actors) != 1 || home && actors[0] != w.Home {
			return fmt.Sprintf("%s is with %v", w.Resource, actors)
		}
		owners[w.Resource] = actors[0]
	}
	for _, p := range s.processes {
		if !p.Ready || !p.Announced || len(p.Table.Members()) != len(members) {
			return fmt.Sprintf("%s is ready %v, announced %v, and has the members %v", p.id, p.Ready, p.Announced, p.Table.Members())
		}
		for _, m := range p.Table.Members() {
			if m.Incarnation != members[m.ID] || m.State != routing.Live {
				return fmt.Sprintf("%s has the member %+v", p.id, m)
			}
		}
		if got := maps.Collect(p.Table.Endpoints()); !maps.EqualFunc(got, providers, slices.Equal) {
			return fmt.Sprintf("%s has the routes %v, not %v", p.id, got, providers)
		}
		for resource, want := range owners {
			if got, _ := p.Table.Owner(resource); got != want {
				return fmt.Sprintf("%s has %s with %q, not %s", p.id, resource, got, want)
			}
		}
	}
	return ""
}

func (s *sim) wantAgreement() {
	s.t.Helper()
	if problem := s.disagreement(); problem != "" {
		s.t.Fatalf("at %v, %s", s.now, problem)
	}
}

// count returns how many events of a kind the log holds from offset on.
func (s *sim) count(kind routing.Kind, from int) (n int) {
	for i := from; i < len(s.log); i++ {
		if s.log[i].Kind == kind {
			n++
		}
	}
	return n
}

func (s *sim) upTo(d time.Duration) time.Duration { return time.Duration(s.rand.Int64N(int64(d))) }

func (s *sim) after(d time.Duration, do func()) {
	s.agenda.added++
	heap.Push(&s.agenda, &appointment{s.now + d, s.agenda.added, do})
}

func (s *sim) run(d time.Duration) {
	end := s.now + d
	for s.agenda.Len() > 0 && s.agenda.items[0].at <= end {
		next, _ := heap.Pop(&s.agenda).(*appointment)
		s.now = next.at
		next.do()
	}
	s.now = end
}

type appointment struct {
	at    time.Duration
	order int
	do    func()
}

type agenda struct {
	items []*appointment
	added int
}

func (a *agenda) Len() int      { return len(a.items) }
func (a *agenda) Swap(i, j int) { a.items[i], a.items[j] = a.items[j], a.items[i] }

func (a *agenda) Less(i, j int) bool {
	x, y := a.items[i], a.items[j]
	return x.at < y.at || x.at == y.at && x.order < y.order
}

func (a *agenda) Push(x any) {
	item, _ := x.(*appointment)
	a.items = append(a.items, item)
}

func (a *agenda) Pop() any {
	last := a.items[len(a.items)-1]
	a.items = a.items[:len(a.items)-1]
	return last
}
