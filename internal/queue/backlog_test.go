package queue

import (
	"slices"
	"testing"
	"time"

	"github.com/esbnode/esbnode/internal/kafka"
	wirev1 "github.com/esbnode/esbnode/proto/esbnode/wire/v1"
)

func wantBacklog(t *testing.T, what string, got, want Backlog) {
	t.Helper()
	if got != want {
		t.Errorf("%s is %v, want %v", what, got, want)
	}
}

func TestBacklogCoversWhatIsOnlyInKafka(t *testing.T) {
	start := time.Unix(1_000_000, 0)
	var log []kafka.Record
	for i := range 10 {
		log = append(log, kafka.Record{
			Offset: int64(i), Key: SendKey("a", ""), Value: make([]byte, largestSend), Time: start.Add(time.Duration(i) * time.Second),
		})
	}
	l := newLedger(&wirev1.Checkpoint{}, smallBounds())
	l.readHead(kafka.Batch{Records: log, Next: 10, End: 25}, ignore)
	a := l.tracks["a"]
	if len(a.open) != 1 {
		t.Fatalf("%d sends are in memory", len(a.open))
	}
	total, services := l.backlog()
	wantBacklog(t, "the total", total, Backlog{25, start})
	wantBacklog(t, "the service's part", services["a"], Backlog{10, start})

	l.finish(a, a.take(time.Time{}))
	wantBacklog(t, "with none in memory, it", a.backlog(), Backlog{9, log[1].Time})

	l = newLedger(l.checkpoint(), smallBounds())
	l.readBehind(1, kafka.Batch{Records: log[1:3], Next: 3}, ignore)
	wantBacklog(t, "to the next reader, it", l.tracks["a"].backlog(), Backlog{9, log[1].Time})
}

func TestBacklogForgetsSendsThatWereTrimmedSinceAStaleCheckpoint(t *testing.T) {
	log := slices.Repeat([]kafka.Record{{Key: SendKey("a", "")}}, 3)
	l := newLedger(&wirev1.Checkpoint{}, smallBounds())
	l.feed(log...)
	l = newLedger(l.checkpoint(), smallBounds())
	l.readBehind(0, kafka.Batch{Records: log[2:], Next: 3}, ignore)
	wantBacklog(t, "the backlog", l.tracks["a"].backlog(), Backlog{Sends: 1})
}
