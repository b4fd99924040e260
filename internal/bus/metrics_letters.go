package bus

import (
	"context"
	"time"

	"github.com/esbnode/esbnode/internal/dead"
	"github.com/esbnode/esbnode/pkg/routing"
)

const (
	censusEvery = time.Second
	// censusWait bounds one count, so that a node which Kafka does not answer stops giving an old one.
	censusWait = 10 * time.Second
)

// countDeadLetters keeps the count up to date while this node is the first live one. It needs
// no claim: two nodes that count for a moment give the same number.
func (b *Bus) countDeadLetters(ctx context.Context) error {
	var census *dead.Census
	for sleep(ctx, censusEvery) {
		if firstLive(b.cluster.Table()) != b.node {
			census = nil
			b.metrics.letters.Store(nil)
			continue
		}
		if census == nil {
			census = b.dead.Census()
		}
		counting, cancel := context.WithTimeout(ctx, censusWait)
		counts, err := census.Count(counting)
		if err == nil {
			b.metrics.letters.Store(&counts)
		} else {
			b.metrics.letters.Store(nil)
			if counting.Err() == nil {
				census = nil // its place in the index may be what Kafka refuses
			}
		}
		cancel()
	}
	return ctx.Err()
}

func firstLive(table *routing.Table) string {
	for _, member := range table.Members() {
		if member.State == routing.Live {
			return member.ID
		}
	}
	return ""
}
