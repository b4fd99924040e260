//go:build realkafka

package bench

import (
	"context"
	"slices"
	"sync/atomic"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/esbnode/esbnode/internal/node/nodetest"
	"github.com/esbnode/esbnode/pkg/nmr"
)

// A burst is three streams, each of which has window messages unacknowledged, depth times over.
const (
	streams = 3
	window  = 256
	depth   = 32
	burst   = streams * window * depth
)

// BenchmarkSends times bursts of sends until all are acknowledged and delivered: through three
// nodes that each send and provide, beside bare batches through three topics.
func BenchmarkSends(b *testing.B) {
	payload := make([]byte, payloadBytes)
	var bare []*side
	for _, way := range bareWays {
		delivered, batch := newTally(), slices.Repeat([][]byte{payload}, window)
		var senders []func(context.Context) error
		for range streams {
			topic := follow(b, way.open, func([]byte) { delivered.add() })
			senders = append(senders, func(context.Context) error { return topic.produce(batch...) })
		}
		bare = append(bare, burstOf(way.name, senders, delivered))
	}

	delivered, nodes := newTally(), [streams]string{"a", "b", "c"}
	cluster := deploy(b, func(context.Context, nodetest.Place, *nmr.Exchange) (*nmr.Message, error) {
		delivered.add()
		return nil, nil
	}, "", nodes[:]...)
	var senders []func(context.Context) error
	for _, id := range slices.Repeat(nodes[:], window) {
		channel := cluster.Node(id).Channel()
		senders = append(senders, func(ctx context.Context) error { return channel.Send(ctx, service, &nmr.Message{Body: payload}) })
	}
	bus := burstOf("bus", senders, delivered)

	sides := append([]*side{bus}, bare...)
	takeTurns(b, 1, sides)
	for _, s := range sides {
		b.ReportMetric(burst/bestMedian(s).Seconds(), s.name+"-sends/s")
		b.ReportMetric(float64(s.cpu.Microseconds())/float64(burst*len(s.times)), s.name+"-cpu-µs/send")
	}
	b.ReportMetric(float64(bestMedian(bare...))/float64(bestMedian(bus)), "bus/bare")
	if extra := delivered.count.Load() % burst; extra != 0 {
		b.Errorf("%d sends were delivered twice", extra)
	}
}

func burstOf(name string, senders []func(context.Context) error, delivered *tally) *side {
	return &side{name: name, job: func(ctx context.Context) error {
		var sending errgroup.Group
		for _, send := range senders {
			sending.Go(func() error {
				for range depth {
					if err := send(ctx); err != nil {
						return err
					}
				}
				return nil
			})
		}
		if err := sending.Wait(); err != nil {
			return err
		}
		return receive(ctx, delivered.whole)
	}}
}

// tally counts deliveries, and signals each whole burst.
type tally struct {
	count atomic.Int64
	whole chan struct{}
}

func newTally() *tally { return &tally{whole: make(chan struct{}, 1)} }

func (t *tally) add() {
	if t.count.Add(1)%burst == 0 {
		t.whole <- struct{}{}
	}
}
