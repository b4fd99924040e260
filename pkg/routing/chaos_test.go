package routing_test

import (
	"flag"
	"fmt"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/esbnode/esbnode/pkg/routing"
)

var (
	seeds    = flag.Uint64("seeds", 100, "how many seeds TestSimulation runs")
	onlySeed = flag.Uint64("seed", 0, "the one seed that TestSimulation replays")
)

func TestSimulation(t *testing.T) {
	first, last := uint64(1), *seeds
	if *onlySeed != 0 {
		first, last = *onlySeed, *onlySeed
	}
	for seed := first; seed <= last; seed++ {
		if !t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) { chaos(t, seed) }) {
			t.Fatalf("replay with: go test ./pkg/routing -run TestSimulation$ -seed %d", seed)
		}
	}
}

func TestSimulationIsDeterministic(t *testing.T) {
	outline := func(s *sim) (events []string) {
		for _, r := range s.log {
			events = append(events, fmt.Sprint(r.readable, r.Kind, r.Node, r.Incarnation, r.Names, r.Claims))
		}
		return events
	}
	if !reflect.DeepEqual(outline(chaos(t, 7)), outline(chaos(t, 7))) {
		t.Error("one seed gave two logs")
	}
}

// chaos subjects a cluster to faults, and wants it at rest within 20 s of the last one's end.
func chaos(t *testing.T, seed uint64) *sim {
	s := newSim(t, seed)
	nodes, pace := 3+s.rand.IntN(8), second
	switch {
	case seed%100 == 0:
		nodes, pace = 200, 250*ms // the same faults in less time, which costs n² here
	case seed%25 == 0:
		nodes = 20 + s.rand.IntN(40)
	}
	s.latency, s.repeats = 2*ms+s.upTo(18*ms), 0.05
	s.grain = s.upTo(20*ms) + time.Duration(nodes)*ms/2
	ids := make([]string, nodes)
	for i := range ids {
		ids[i] = fmt.Sprint("n", i)
		s.work = append(s.work, routing.Work{Resource: "queue/" + ids[i], Home: ids[i]})
	}
	s.work = append(s.work, routing.Work{Resource: "queue/retired", Home: "retired"}, routing.Work{Resource: "timer"})
	for _, id := range ids {
		s.after(s.upTo(second), func() { s.start(id, s.someServices()...) })
	}
	s.run(second)

	for end := s.now + 12*pace; s.now < end; s.run(s.upTo(pace)) {
		if len(s.processes) > 0 {
			s.injectFault(s.processes[s.rand.IntN(len(s.processes))])
		}
	}
	s.run(longestFault)
	if len(s.processes) == 0 {
		s.start(ids[0])
	}
	for end := s.now + 20*second; s.now < end && s.disagreement() != ""; {
		s.run(second)
	}
	s.wantAgreement()

	// Once the late repeats are over too, it stays at rest.
	s.repeats = 0
	s.run(7 * second)
	from := len(s.log)
	s.run(second)
	s.wantAgreement()
	if others := len(s.log) - from - s.count(routing.KindAlive, from); others > 0 {
		t.Errorf("a cluster at rest sent %d events besides alives", others)
	}
	return s
}

const longestFault = 6 * time.Second

func (s *sim) injectFault(p *process) {
	span := s.upTo(longestFault)
	restart := func(id string, after time.Duration) {
		s.after(after, func() { s.start(id, s.someServices()...) })
	}
	switch s.rand.IntN(14) {
	case 0: // a crash for good
		p.kill()
	case 1: // a crash and a restart
		p.kill()
		restart(p.id, span)
	case 2: // a restart at once, with an append still on its way
		p.lag = s.upTo(second)
		s.after(500*ms, p.kill)
		restart(p.id, 501*ms)
	case 3: // a second process with the same id
		restart(p.id, 0)
	case 4:
		p.paused = true
	case 5:
		p.deaf = true
	case 6:
		p.mute = true
	case 7:
		p.lag = s.upTo(2 * second)
	case 8:
		p.garbled = routing.KindEndpointsUp
		s.processes[0].after(0, func() { s.processes[0].host(s.someServices()...) })
	case 9:
		p.after(0, func() { p.host(s.someServices()...) })
	case 10: // an orderly exit
		p.after(0, p.Leave)
		p.after(span/4, func() { p.SetWork(nil) })
		p.after(span/2, p.Quit)
		s.after(span, p.kill)
	case 11: // the log is away, and nodes reconnect one by one
		for _, q := range s.processes {
			q.deaf, q.mute = true, true
			s.after(span/2+s.upTo(longestFault/2), q.heal)
		}
		return
	case 12: // everything restarts, with fewer nodes
		if len(s.processes) < 20 {
			for _, q := range s.processes {
				q.kill()
				if s.rand.IntN(4) > 0 {
					restart(q.id, s.upTo(2*second))
				}
			}
		}
	case 13: // work ends by itself
		p.after(0, func() {
			if i := slices.IndexFunc(s.work, func(w routing.Work) bool { return p.acts(w.Resource) }); i >= 0 {
				p.finish(s.work[i].Resource)
			}
		})
	}
	s.after(span, p.heal)
}

func (s *sim) someServices() (services []string) {
	for i := range 6 {
		if s.rand.IntN(3) > 0 {
			services = append(services, fmt.Sprint("default/s", i))
		}
	}
	return services
}
