package routing_test

import (
	"math/rand/v2"
	"slices"
	"time"

	"github.com/esbnode/esbnode/pkg/routing"
)

// process drives one machine, as a node would.
type process struct {
	*routing.Machine
	routing.Update // the latest
	sim            *sim
	id             string
	services       []string

	cursor    int
	appending bool
	wakeAt    time.Duration
	runs      map[string]*run
	history   []routing.Change
	onChange  func()

	dead, paused, deaf, mute bool          // deaf cannot read the log, and mute cannot append
	twinned                  bool          // a later process has been given its id
	lag                      time.Duration // added to each append
	garbled                  routing.Kind  // peers' events of this kind cannot be decoded
	backlog                  []func()      // what waits for a fault to end
}

type run struct{ lost bool }

func (s *sim) start(id string, services ...string) *process {
	cfg := s.config
	cfg.ID, cfg.Address, cfg.Rand = id, id+":9090", rand.New(rand.NewPCG(s.rand.Uint64(), 0))
	m, err := routing.New(cfg, s.now, int64(len(s.log)))
	if err != nil {
		s.t.Fatal(err)
	}
	for _, other := range s.processes {
		other.twinned = other.twinned || other.id == id
	}
	p := &process{Machine: m, sim: s, id: id, cursor: len(s.log), runs: map[string]*run{}}
	s.processes = append(s.processes, p)
	p.SetWork(s.work)
	p.host(services...)
	return p
}

func (p *process) host(services ...string) {
	p.services = services
	p.SetServices(services)
	p.step()
}

func (p *process) kill() {
	p.dead = true
	p.sim.processes = slices.DeleteFunc(slices.Clone(p.sim.processes), func(q *process) bool { return q == p })
}

// heal ends every fault but death.
func (p *process) heal() {
	p.paused, p.deaf, p.mute, p.lag, p.garbled = false, false, false, 0, 0
	backlog := p.backlog
	p.backlog = nil
	for _, do := range backlog {
		do()
	}
	p.step()
	p.read()
}

// after does something on p once d has passed and p is not paused.
func (p *process) after(d time.Duration, do func()) {
	p.sim.after(d, func() {
		if p.paused {
			p.backlog = append(p.backlog, func() { p.after(0, do) })
		} else if !p.dead {
			do()
			p.step()
		}
	})
}

func (p *process) read() {
	s, from := p.sim, p.cursor
	for !p.dead && !p.paused && !p.deaf && p.cursor < len(s.log) && s.log[p.cursor].readable <= s.now {
		if e := &s.log[p.cursor].Event; e.Kind != p.garbled || e.Node == p.id {
			p.Apply(s.now, int64(p.cursor), *e)
		}
		p.cursor++
	}
	if p.cursor > from {
		p.step()
	}
}

func (p *process) step() {
	s := p.sim
	if p.dead || p.paused {
		return
	}
	if !p.appending {
		if events := p.Outbox(s.now); len(events) > 0 {
			p.appending = true
			p.append(events)
		}
	}
	lapsed, table := s.now >= p.FreshUntil, p.Table
	p.Update = p.Tick(s.now)
	for _, change := range p.Changes {
		p.handle(change)
	}
	if lapsed {
		for resource, r := range p.runs {
			if !r.lost && !slices.Contains(p.Changes, routing.Change{Kind: routing.WorkAcquired, Name: resource}) {
				s.t.Fatalf("at %v, %s keeps %s although its lease has run out", s.now, p.id, resource)
			}
		}
	}
	if p.onChange != nil && p.Table != table {
		p.onChange()
	}
	if p.Wake < time.Hour+s.now && (p.wakeAt <= s.now || p.Wake < p.wakeAt) {
		p.wakeAt = p.Wake
		s.after(p.Wake-s.now, p.step)
	}
}

// append lands events even if p dies meanwhile.
func (p *process) append(events []routing.Event) {
	s := p.sim
	if p.mute {
		p.backlog = append(p.backlog, func() { p.append(events) })
		return
	}
	s.after(s.latency/2+p.lag, func() {
		for _, e := range events {
			s.land(e)
			if s.repeats > 0 && s.rand.Float64() < s.repeats {
				s.after(s.upTo(3*second), func() { s.land(e) })
			}
		}
		p.after(0, func() { p.appending = false })
	})
}

func (p *process) handle(change routing.Change) {
	s, name := p.sim, change.Name
	p.history = append(p.history, change)
	switch change.Kind {
	case routing.PeerLeaving:
		p.after(s.upTo(50*ms), func() { p.Confirm(name, change.Incarnation) })
	case routing.Superseded:
		p.kill()
	case routing.WorkAcquired:
		for _, other := range s.processes {
			// A twin may overlap with its successor until it reads of it, or its lease ends.
			if other.acts(name) && !other.twinned && !p.twinned || other == p && p.runs[name] != nil {
				s.t.Fatalf("at %v, %s starts on %s while %s is at it", s.now, p.id, name, other.id)
			}
		}
		p.runs[name] = &run{}
	case routing.WorkLost, routing.WorkRecalled:
		r := p.runs[name]
		r.lost = change.Kind == routing.WorkLost
		p.after(s.upTo(200*ms), func() {
			if p.runs[name] == r {
				p.finish(name)
			}
		})
	}
}

func (p *process) finish(resource string) {
	delete(p.runs, resource)
	p.Done(p.sim.now, resource)
}

func (p *process) acts(resource string) bool {
	r := p.runs[resource]
	return r != nil && !r.lost && p.sim.now < p.FreshUntil
}
