package dead

import (
	"context"
	"errors"
	"fmt"
	"iter"

	"google.golang.org/protobuf/proto"

	"github.com/esbnode/esbnode/internal/kafka"
	esbnodev1 "github.com/esbnode/esbnode/proto/esbnode/v1"
	wirev1 "github.com/esbnode/esbnode/proto/esbnode/wire/v1"
)

// Find yields the matching letters from an index offset on, oldest first. It
// leaves out those that arrive meanwhile, so replaying what it finds comes to an end.
func (s *Store) Find(ctx context.Context, from int64, matches func(*esbnodev1.DeadLetter) bool) iter.Seq2[Letter, error] {
	return func(yield func(Letter, error) bool) {
		asking, cancel := context.WithTimeout(ctx, kafka.AnswerWait)
		defer cancel()
		_, end, err := s.kafka.Offsets(asking, s.index)
		for err == nil && from < end {
			var live map[string]int64
			var until int64
			if live, until, err = s.survey(ctx, from, end, matches); err != nil {
				break
			}
			if len(live) > 0 {
				err = s.scan(ctx, from, until, func(record kafka.Record) bool {
					offset, found := live[string(record.Key)]
					return !found || offset != record.Offset || yield(decode(record), nil)
				})
			}
			from = until
		}
		if err != nil && !errors.Is(err, errStopped) {
			yield(Letter{}, fmt.Errorf("reading the dead letters: %w", err))
		}
	}
}

// survey finds the matching letters that no later record removes or replaces.
// To bound its memory it may take in only those before until.
func (s *Store) survey(
	ctx context.Context, from, end int64, matches func(*esbnodev1.DeadLetter) bool,
) (live map[string]int64, until int64, err error) {
	live, until = map[string]int64{}, end
	err = s.scan(ctx, from, end, func(record kafka.Record) bool {
		delete(live, string(record.Key))
		if record.Offset >= until {
			return true
		}
		if letter := decode(record); letter.DeadLetter != nil && matches(letter.DeadLetter) {
			if live[string(record.Key)] = record.Offset; len(live) == s.maxMatches {
				until = record.Offset + 1
			}
		}
		return true
	})
	return live, until, err
}

var errStopped = errors.New("the scan was stopped")

func (s *Store) scan(ctx context.Context, from, until int64, visit func(kafka.Record) bool) error {
	for from < until {
		batch, err := s.kafka.Fetch(ctx, s.index, from, 0)
		if err != nil {
			return err
		}
		for _, record := range batch.Records {
			if record.Offset < until && !visit(record) {
				return errStopped
			}
		}
		from = batch.Next
	}
	return nil
}

// decode returns a Letter without a DeadLetter for a tombstone, or a record that is not ours.
func decode(record kafka.Record) Letter {
	var entry wirev1.DeadLetter
	if proto.Unmarshal(record.Value, &entry) != nil || entry.Version != formatVersion {
		return Letter{}
	}
	return Letter{DeadLetter: entry.Letter, Offset: record.Offset, recordOffset: entry.RecordOffset}
}
