package queue

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/esbnode/esbnode/internal/kafka"
)

const trimEvery = 30 * time.Second

// Trimmer has Kafka delete the finished records of a partition, which would
// otherwise take up room for the whole retention.
type Trimmer struct {
	finished atomic.Int64
	cancel   context.CancelFunc
	done     sync.WaitGroup
}

// NewTrimmer starts trimming. If Kafka does not allow it, it warns once.
func NewTrimmer(client *kafka.Client, p kafka.Partition, log *slog.Logger) *Trimmer {
	return newTrimmer(client, p, log, trimEvery)
}

func newTrimmer(client *kafka.Client, p kafka.Partition, log *slog.Logger, every time.Duration) *Trimmer {
	ctx, cancel := context.WithCancel(context.Background())
	t := &Trimmer{cancel: cancel}
	t.done.Go(func() {
		trimmed, warned := int64(0), false
		for {
			select {
			case <-time.After(every):
			case <-ctx.Done():
				return
			}
			finished := t.finished.Load()
			if finished <= trimmed {
				continue
			}
			if err := client.Trim(ctx, p, finished); err == nil {
				trimmed = finished
			} else if ctx.Err() == nil && !warned {
				warned = true
				log.Warn("finished records stay in Kafka until they expire", "topic", p.Topic, "partition", p.Index, "error", err)
			}
		}
	})
	return t
}

// Finished says that nobody needs the records before offset.
func (t *Trimmer) Finished(offset int64) { t.finished.Store(offset) }

// Close stops trimming.
func (t *Trimmer) Close() {
	t.cancel()
	t.done.Wait()
}
