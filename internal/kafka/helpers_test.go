package kafka_test

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/esbnode/esbnode/internal/kafka"
	"github.com/esbnode/esbnode/internal/kafka/kafkatest"
)

// within returns a context that ends a test that hangs.
func within(t testing.TB, d time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), d)
	t.Cleanup(cancel)
	return ctx
}

func patient(t testing.TB) context.Context { return within(t, time.Minute) }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t testing.TB, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !condition(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("still waiting until %s", what)
		}
	}
}

// create makes topic under a new name, and returns its first partition.
func create(t testing.TB, c *kafka.Client, topic kafka.Topic) kafka.Partition {
	t.Helper()
	topic.Name = kafkatest.Cluster(t) + ".log"
	must(t, c.EnsureTopics(patient(t), topic))
	return kafka.Partition{Topic: topic.Name}
}

func setup(t testing.TB, topic kafka.Topic) (*kafka.Client, kafka.Partition) {
	t.Helper()
	c := kafkatest.Dial(t, kafkatest.Brokers(t))
	return c, create(t, c, topic)
}

func record(value string) kafka.Record { return kafka.Record{Value: []byte(value)} }

func mustAppend(t testing.TB, c *kafka.Client, p kafka.Partition, records ...kafka.Record) int64 {
	t.Helper()
	offset, err := c.Append(patient(t), p, records...)
	must(t, err)
	return offset
}

func post(c *kafka.Client, p kafka.Partition, r kafka.Record, timeout time.Duration) <-chan error {
	result := make(chan error, 1)
	c.Post(p, r, time.Now().Add(timeout), func(err error) { result <- err })
	return result
}

func readFrom(t testing.TB, c *kafka.Client, p kafka.Partition, offset int64) []kafka.Record {
	t.Helper()
	var records []kafka.Record
	for ctx := patient(t); ; {
		batch, err := c.Fetch(ctx, p, offset, 0)
		must(t, err)
		records = append(records, batch.Records...)
		if offset = batch.Next; offset >= batch.End {
			return records
		}
	}
}

func values(records []kafka.Record) []string {
	texts := make([]string, len(records))
	for i, r := range records {
		texts[i] = string(r.Value)
	}
	return texts
}

func wantLog(t testing.TB, c *kafka.Client, p kafka.Partition, want ...string) {
	t.Helper()
	if got := values(readFrom(t, c, p, 0)); !slices.Equal(got, want) {
		t.Fatalf("the log holds %q, want %q", got, want)
	}
}
