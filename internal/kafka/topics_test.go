package kafka_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/esbnode/esbnode/internal/kafka"
	"github.com/esbnode/esbnode/internal/kafka/kafkatest"
)

func wantMessage(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Fatalf("got %v, want %q", err, want)
	}
}

func TestNodesRaceToCreateTopics(t *testing.T) {
	t.Parallel()
	brokers, cluster := kafkatest.Brokers(t), kafkatest.Cluster(t)
	topics := []kafka.Topic{{Name: cluster + ".a", Partitions: 3}, {Name: cluster + ".b", Compacted: true, MaxRecordBytes: 2 << 20}}
	var group errgroup.Group
	for range 4 {
		c := kafkatest.Dial(t, brokers)
		group.Go(func() error {
			if err := c.EnsureTopics(patient(t), topics...); err != nil {
				return err
			}
			_, err := c.Append(patient(t), kafka.Partition{Topic: topics[0].Name, Index: 2}, record("x"))
			return err
		})
	}
	must(t, group.Wait())
}

func TestExistingTopicsAreChecked(t *testing.T) {
	t.Parallel()
	c, p := setup(t, kafka.Topic{Partitions: 2, MaxRecordBytes: 1000})
	ctx := patient(t)
	wantMessage(t, c.EnsureTopics(ctx, kafka.Topic{Name: p.Topic, Partitions: 3}), p.Topic+" has 2 partitions, and needs 3")
	wantMessage(t, c.EnsureTopics(ctx, kafka.Topic{Name: p.Topic, Compacted: true}), p.Topic+" has cleanup.policy=delete, and needs compact")
	for _, limit := range []int{5000, 100} { // raised, and never lowered
		must(t, c.EnsureTopics(ctx, kafka.Topic{Name: p.Topic, MaxRecordBytes: limit}))
		mustAppend(t, c, p, kafka.Record{Value: make([]byte, 5000)})
	}
}

func TestRetentionIsRaisedAndNeverLowered(t *testing.T) {
	t.Parallel()
	c, p := setup(t, kafka.Topic{Retention: time.Hour})
	for _, asked := range []time.Duration{3 * time.Hour, 2 * time.Hour} {
		must(t, c.EnsureTopics(patient(t), kafka.Topic{Name: p.Topic, Retention: asked}))
		if got, err := c.Retention(patient(t), p.Topic, 0); got != 3*time.Hour || err != nil {
			t.Errorf("after asking for %s: %s, %v", asked, got, err)
		}
	}
}

func TestTopicsComeAndGo(t *testing.T) {
	t.Parallel()
	brokers, ctx := kafkatest.Brokers(t), patient(t)
	c, other := kafkatest.Dial(t, brokers), kafkatest.Dial(t, brokers)
	p := kafka.Partition{Topic: kafkatest.Cluster(t) + ".log"}
	wantNoTopic := func(p kafka.Partition) {
		t.Helper()
		_, err := c.Append(ctx, p, record("nowhere"))
		wantNotStored(t, err, kafka.ErrNoTopic)
		if _, err = c.Fetch(ctx, p, 0, 0); !errors.Is(err, kafka.ErrNoTopic) {
			t.Fatalf("Fetch gave %v", err)
		}
		if _, _, err = c.Offsets(ctx, p); !errors.Is(err, kafka.ErrNoTopic) {
			t.Fatalf("Offsets gave %v", err)
		}
	}
	wantNoTopic(p)
	for _, value := range []string{"first life", "second life"} {
		must(t, other.DeleteTopic(ctx, p.Topic))
		must(t, other.EnsureTopics(ctx, kafka.Topic{Name: p.Topic}))
		mustAppend(t, c, p, record(value))
		wantLog(t, c, p, value)
	}
	wantNoTopic(kafka.Partition{Topic: p.Topic, Index: 1})
	must(t, other.DeleteTopic(ctx, p.Topic))
	wantNoTopic(p)
}
