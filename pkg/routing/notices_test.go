package routing_test

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/esbnode/esbnode/pkg/routing"
)

var (
	plotDir  = flag.String("plots", "", "the folder in which TestNotices writes its plots")
	failures = flag.Int("failures", 0, "how many failures TestNoticesOfWholeMachines simulates in each setting")
)

const (
	maxNotices    = 1.5
	maxExtraDelay = 0.35 // seconds
)

// setting is a cluster in which one node fails. Its peers find it overdue all at once, or
// spread over an alive interval.
type setting struct {
	nodes     int
	latency   time.Duration
	staggered bool
}

// cost is the mean over many failures.
type cost struct {
	notices    float64
	flooding   float64 // notices if nobody waited
	extraDelay float64 // seconds by which the first notice is later than flooding's
}

// model plays only the race among the peers: each draws the machine's wait, and sends its
// notice unless it has read another by then. That is cheap enough for precise means.
func (c setting) model(failures int) (mean cost) {
	random := rand.New(rand.NewPCG(1, 2))
	race := func(due []time.Duration) (first time.Duration, sent float64) {
		first = slices.Min(due)
		for _, t := range due {
			if t < first+c.latency {
				sent++
			}
		}
		return first, sent
	}
	found, due := make([]time.Duration, c.nodes-1), make([]time.Duration, c.nodes-1)
	for range failures {
		for i := range found {
			if c.staggered {
				found[i] = time.Duration(random.Int64N(int64(routing.DefaultAliveInterval)))
			}
			due[i] = found[i] + routing.NoticeWait(routing.DefaultNoticeWait, c.nodes, random.Float64())
		}
		first, sent := race(due)
		firstFlooded, flooded := race(found)
		mean.notices += sent / float64(failures)
		mean.flooding += flooded / float64(failures)
		mean.extraDelay += (first - firstFlooded).Seconds() / float64(failures)
	}
	return mean
}

func TestNotices(t *testing.T) {
	sizes := []int{3, 5, 10, 20, 50, 100, 200}
	var curves []curve
	var worst cost
	for _, staggered := range []bool{false, true} {
		for _, latency := range []time.Duration{2 * ms, 10 * ms, 20 * ms} {
			line := curve{latency: latency, staggered: staggered}
			for _, nodes := range sizes {
				c := setting{nodes, latency, staggered}
				mean := c.model(4000)
				if mean.notices > maxNotices || mean.extraDelay > maxExtraDelay {
					t.Errorf("%+v: %+v", c, mean)
				}
				worst.notices, worst.extraDelay = max(worst.notices, mean.notices), max(worst.extraDelay, mean.extraDelay)
				line.costs = append(line.costs, mean)
			}
			curves = append(curves, line)
		}
	}
	t.Logf("at worst %.2f notices and %.2f s more delay", worst.notices, worst.extraDelay)
	if *plotDir != "" {
		writePlots(t, *plotDir, sizes, curves)
	}
}

// simulate kills and restarts one node of whole machines, again and again.
func (c setting) simulate(t *testing.T, failures int) (notices, extraDelays []float64) {
	s := newSim(t, 1)
	s.latency, s.grain = c.latency, 50*ms // coarse only while starting, which is cheaper
	var firstOverdue, firstDropped time.Duration
	for i := 1; i < c.nodes; i++ {
		s.after(0, func() {
			if !c.staggered {
				s.start(nodeID(i))
				return
			}
			s.after(s.upTo(routing.DefaultAliveInterval), func() { s.start(nodeID(i)) })
		})
	}
	s.run(2 * second)
	s.grain = 0
	for _, p := range s.processes {
		p.onChange = func() {
			if m, ok := p.Table.Member(nodeID(0)); !ok {
				firstDropped = min(firstDropped, s.now)
			} else if m.State == routing.Overdue {
				firstOverdue = min(firstOverdue, s.now)
			}
		}
	}
	for range failures {
		victim := s.start(nodeID(0))
		s.run(100*ms + s.upTo(routing.DefaultAliveInterval))
		victim.kill()
		from := len(s.log)
		firstOverdue, firstDropped = math.MaxInt64, math.MaxInt64
		s.runUntil(3*second, func() bool { return firstDropped <= s.now })
		s.run(2 * c.latency)
		// Flooding would have dropped the node one latency after it was first overdue.
		notices = append(notices, float64(s.count(routing.KindFailed, from)))
		extraDelays = append(extraDelays, (firstDropped - firstOverdue - c.latency).Seconds())
	}
	s.wantAgreement()
	return notices, extraDelays
}

// TestNoticesOfWholeMachines holds the model to what machines really do.
func TestNoticesOfWholeMachines(t *testing.T) {
	sizes, count := []int{3, 20}, 300
	if *failures > 0 {
		sizes, count = []int{3, 20, 200}, *failures
	}
	for _, nodes := range sizes {
		for _, staggered := range []bool{false, true} {
			c := setting{nodes, 20 * ms, staggered}
			t.Run(fmt.Sprintf("%+v", c), func(t *testing.T) {
				want := c.model(4000)
				notices, extraDelays := c.simulate(t, count)
				compare(t, "notices", notices, want.notices, maxNotices)
				compare(t, "extra delay", extraDelays, want.extraDelay, maxExtraDelay)
			})
		}
	}
}

// compare allows four standard errors, and 15% since one cluster keeps one set of phases
// where the model draws new ones for each failure.
func compare(t *testing.T, name string, samples []float64, modelled, limit float64) {
	var mean, variance float64
	n := float64(len(samples))
	for _, x := range samples {
		mean += x / n
	}
	for _, x := range samples {
		variance += (x - mean) * (x - mean) / n
	}
	t.Logf("%s: %.3f, modelled %.3f", name, mean, modelled)
	if mean > limit || math.Abs(mean-modelled) > 4*math.Sqrt(variance/n)+0.15*modelled {
		t.Errorf("%s: the mean is over the limit of %v, or far from the model's", name, limit)
	}
}
