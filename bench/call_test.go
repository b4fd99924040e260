//go:build realkafka

package bench

import (
	"context"
	"testing"

	"github.com/esbnode/esbnode/pkg/nmr"
)

// BenchmarkCrossNodeCall makes one call at a time from node a to node b, beside bare ping-pongs over two topics.
func BenchmarkCrossNodeCall(b *testing.B) {
	payload := make([]byte, payloadBytes)
	var bare []*side
	for _, way := range bareWays {
		answered := make(chan []byte, 1)
		pongs := follow(b, way.open, func(value []byte) { answered <- value })
		pings := follow(b, way.open, func(value []byte) {
			if err := pongs.produce(value); err != nil && b.Context().Err() == nil {
				b.Errorf("%s: %v", way.name, err)
			}
		})
		bare = append(bare, &side{name: way.name, job: func(ctx context.Context) error {
			if err := pings.produce(payload); err != nil {
				return err
			}
			return receive(ctx, answered)
		}})
	}
	channel := deploy(b, echo, "node: b", "a", "b").Node("a").Channel()
	bus := &side{name: "bus", job: func(ctx context.Context) error {
		_, err := channel.Call(ctx, service, &nmr.Message{Body: payload})
		return err
	}}

	sides := append([]*side{bus}, bare...)
	takeTurns(b, 50, sides)
	for _, s := range sides {
		b.ReportMetric(float64(bestMedian(s).Microseconds()), s.name+"-p50-µs")
		b.ReportMetric(float64(s.cpu.Microseconds())/float64(len(s.times)), s.name+"-cpu-µs/call")
	}
	b.ReportMetric(float64(bestMedian(bus))/float64(bestMedian(bare...)), "bus/bare")
}
