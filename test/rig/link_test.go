package rig_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/esbnode/esbnode/internal/kafka"
	"github.com/esbnode/esbnode/internal/kafka/kafkatest"
	"github.com/esbnode/esbnode/test/rig"
)

func TestALinkHoldsBackWhatItsCutSays(t *testing.T) {
	brokers := kafkatest.Brokers(t)
	link, err := rig.NewLink(brokers)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(link.Close)
	client := kafkatest.Dial(t, strings.Split(link.Brokers(), ","))
	log := kafka.Partition{Topic: kafkatest.Cluster(t) + ".log"}
	if err := client.EnsureTopics(t.Context(), kafka.Topic{Name: log.Topic, Partitions: 1}); err != nil {
		t.Fatal(err)
	}
	write := func(ctx context.Context) error {
		_, err := client.Append(ctx, log, kafka.Record{Value: []byte("x")})
		return err
	}
	read := func(ctx context.Context) error {
		_, err := client.Fetch(ctx, log, 0, 0)
		return err
	}
	want := func(what string, request func(context.Context) error, outcome error) {
		t.Helper()
		patience := 30 * time.Second
		if outcome != nil {
			patience = 300 * time.Millisecond
		}
		ctx, cancel := context.WithTimeout(t.Context(), patience)
		defer cancel()
		if err := request(ctx); !errors.Is(err, outcome) {
			t.Fatalf("%s: got %v, want %v", what, err, outcome)
		}
	}

	want("a write", write, nil)
	want("a read", read, nil)
	link.Set(rig.ReadsOnly)
	want("a write with reads cut", write, nil)
	want("a read with reads cut", read, context.DeadlineExceeded)
	link.Set(rig.BothWays)
	want("a write with both ways cut", write, context.DeadlineExceeded)
	want("a read with both ways cut", read, context.DeadlineExceeded)
	link.Set(rig.Whole)
	want("a write after the cut", write, nil)
	want("a read after the cut", read, nil)
}
