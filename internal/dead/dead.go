// Package dead keeps dead letters in a compacted topic. One partition is a small
// index, which is all that a listing reads; the other has the queue records themselves.
package dead

import (
	"context"
	"fmt"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/esbnode/esbnode/internal/kafka"
	esbnodev1 "github.com/esbnode/esbnode/proto/esbnode/v1"
	wirev1 "github.com/esbnode/esbnode/proto/esbnode/wire/v1"
)

const formatVersion = 1

// Letter is a dead letter as the index has it: without its message.
type Letter struct {
	*esbnodev1.DeadLetter
	// Offset is its place in the index.
	Offset int64

	recordOffset int64
}

// Store is a cluster's dead letters.
type Store struct {
	kafka          *kafka.Client
	index, records kafka.Partition
	// maxMatches bounds the letters that a search keeps in mind at once.
	maxMatches int
}

// Open creates the topic if need be, with room for queue records of the given size.
func Open(ctx context.Context, client *kafka.Client, cluster string, maxRecordBytes int) (*Store, error) {
	topic := cluster + ".dead"
	store := &Store{
		kafka:      client,
		index:      kafka.Partition{Topic: topic, Index: 0},
		records:    kafka.Partition{Topic: topic, Index: 1},
		maxMatches: 100_000,
	}
	return store, client.EnsureTopics(ctx, kafka.Topic{
		Name: topic, Partitions: 2, Compacted: true, MaxRecordBytes: maxRecordBytes + 64<<10,
		Retention: 24 * time.Hour, SegmentAge: 24 * time.Hour,
	})
}

// Put stores a letter with the queue record that it is about. A second Put with the same id replaces the first.
func (s *Store) Put(ctx context.Context, letter *esbnodev1.DeadLetter, record []byte) error {
	key := []byte(letter.Id)
	if record == nil {
		record = []byte{} // nil would be a tombstone
	}
	offset, err := s.kafka.Append(ctx, s.records, kafka.Record{Key: key, Value: record})
	if err != nil {
		return fmt.Errorf("storing a dead letter: %w", err)
	}
	entry, err := proto.Marshal(&wirev1.DeadLetter{Version: formatVersion, Letter: letter, RecordOffset: offset})
	if err == nil {
		_, err = s.kafka.Append(ctx, s.index, kafka.Record{Key: key, Value: entry})
	}
	if err != nil {
		return fmt.Errorf("indexing a dead letter: %w", err)
	}
	return nil
}

// Remove deletes letters. The index goes first, so that a listed letter always has its record.
func (s *Store) Remove(ctx context.Context, ids ...string) error {
	if len(ids) == 0 {
		return nil
	}
	tombstones := make([]kafka.Record, len(ids))
	for i, id := range ids {
		tombstones[i].Key = []byte(id)
	}
	for _, p := range []kafka.Partition{s.index, s.records} {
		if _, err := s.kafka.Append(ctx, p, tombstones...); err != nil {
			return fmt.Errorf("removing dead letters: %w", err)
		}
	}
	return nil
}

// Records reads the queue records of letters. It keeps the last batch, since
// letters that are listed together lie together.
type Records struct {
	store *Store
	batch kafka.Batch
}

// Records returns a reader for one goroutine.
func (s *Store) Records() *Records { return &Records{store: s} }

// Of returns the letter's queue record.
func (r *Records) Of(ctx context.Context, letter Letter) ([]byte, error) {
	// Compaction keeps only the last Put of an id, which may lie after the one that the index names.
	for offset := letter.recordOffset; ; {
		for _, record := range r.batch.Records {
			if record.Offset >= letter.recordOffset && string(record.Key) == letter.Id && record.Value != nil {
				return record.Value, nil
			}
		}
		batch, err := r.store.kafka.Fetch(ctx, r.store.records, offset, 0)
		if err != nil {
			return nil, fmt.Errorf("reading dead letter %s: %w", letter.Id, err)
		}
		if batch.Next <= offset {
			return nil, fmt.Errorf("dead letter %s has just been removed", letter.Id)
		}
		r.batch, offset = batch, batch.Next
	}
}
