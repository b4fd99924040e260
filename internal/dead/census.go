package dead

import (
	"context"
	"fmt"
	"hash/maphash"
	"unique"

	"github.com/esbnode/esbnode/internal/kafka"
)

// Census counts the letters that wait, reading only what the index has gained since the last count.
// It keeps at most the store's maxMatches in mind. The count is exact below half of that, and otherwise a floor.
type Census struct {
	store *Store
	seed  maphash.Seed
	// services has the service of each letter, by a hash of its id.
	services map[uint64]unique.Handle[string]
	next     int64
	// skipped is the offset of the first letter that found no room, or -1.
	skipped int64
}

// Census returns one for one goroutine.
func (s *Store) Census() *Census {
	return &Census{store: s, seed: maphash.MakeSeed(), services: map[uint64]unique.Handle[string]{}, skipped: -1}
}

// Count returns the number of letters by service. After an error, the next Count goes on where this one stopped.
func (c *Census) Count(ctx context.Context) (map[string]int, error) {
	for {
		batch, err := c.store.kafka.Fetch(ctx, c.store.index, c.next, 0)
		if err != nil {
			return nil, fmt.Errorf("counting the dead letters: %w", err)
		}
		for _, record := range batch.Records {
			c.note(record)
		}
		if c.next = batch.Next; c.next < batch.End {
			continue
		}
		// Waiting until half is free saves reading the rest again for every few letters that go.
		if c.skipped < 0 || len(c.services) >= c.store.maxMatches/2 {
			break
		}
		c.next, c.skipped = c.skipped, -1
	}
	counts := map[string]int{}
	for _, service := range c.services {
		counts[service.Value()]++
	}
	return counts, nil
}

func (c *Census) note(record kafka.Record) {
	id := maphash.Bytes(c.seed, record.Key)
	delete(c.services, id)
	switch letter := decode(record); {
	case letter.DeadLetter == nil:
	case len(c.services) < c.store.maxMatches:
		c.services[id] = unique.Make(letter.Service)
	case c.skipped < 0:
		c.skipped = record.Offset
	}
}
