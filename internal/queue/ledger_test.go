package queue

import (
	"flag"
	"fmt"
	"slices"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"

	"github.com/esbnode/esbnode/internal/kafka"
	wirev1 "github.com/esbnode/esbnode/proto/esbnode/wire/v1"
)

// world plays Kafka, the workers and the crashes around a ledger.
type world struct {
	log     []kafka.Record
	trimmed int64
	stored  []*wirev1.Checkpoint

	ledger *ledger
	inHand []*Send
	// behind, unless nil, completes a fetch for a lagging track that is under way.
	behind func()

	handled, attempts map[int64]int
	crashed           bool
}

const largestSend = 3000

func smallBounds() bounds { return bounds{shared: 8000, hard: 9000, witnesses: 7000} }

func ignore(*track) {}

func (w *world) fetch(from int64, most int) kafka.Batch {
	from = max(from, w.trimmed)
	next := min(from+int64(most), int64(len(w.log)))
	return kafka.Batch{Records: w.log[from:next], Next: next}
}

func (w *world) readBehind(most int) {
	if w.behind != nil {
		w.behind()
		w.behind = nil
	} else if from, hungry := w.ledger.hungry(); hungry {
		// Any hungry track will do, and the map's order would make a seed unrepeatable.
		for _, t := range w.ledger.tracks {
			alone := *w.ledger
			alone.tracks = map[string]*track{t.service: t}
			if cursor, hungry := alone.hungry(); hungry {
				from = min(from, cursor)
			}
		}
		batch := w.fetch(from, most)
		w.behind = func() { w.ledger.readBehind(from, batch, ignore) }
	}
}

func (w *world) take(t *rapid.T, service string) {
	track := w.ledger.tracks[service]
	if track == nil || track.ready() == 0 {
		return
	}
	s := track.take(time.Time{})
	if !w.crashed && s.Attempts != w.attempts[s.Offset] {
		t.Fatalf("send %d has %d attempts, want %d", s.Offset, s.Attempts, w.attempts[s.Offset])
	}
	for _, earlier := range w.log[:s.Offset] {
		if s.lane != "" && slices.Equal(earlier.Key, w.log[s.Offset].Key) && w.handled[earlier.Offset] == 0 {
			t.Fatalf("send %d overtook %d, of the same key", s.Offset, earlier.Offset)
		}
	}
	for _, other := range w.inHand {
		if s.lane != "" && other.track == track && other.lane == s.lane {
			t.Fatalf("sends %d and %d of one key run at once", s.Offset, other.Offset)
		}
	}
	s.running, w.inHand = true, append(w.inHand, s)
}

func (w *world) finish(s *Send) {
	w.handled[s.Offset]++
	w.ledger.finish(s.track, s)
}

func (w *world) settle(how func(*Send)) func(*rapid.T) {
	return func(t *rapid.T) {
		if len(w.inHand) > 0 {
			i := rapid.IntRange(0, len(w.inHand)-1).Draw(t, "which")
			s := w.inHand[i]
			s.running, w.inHand = false, slices.Delete(w.inHand, i, i+1)
			how(s)
		}
	}
}

func (w *world) resume(saved *wirev1.Checkpoint) {
	w.ledger, w.inHand, w.behind = newLedger(saved, smallBounds()), nil, nil
}

func (w *world) check(t *rapid.T) {
	held := 0
	for _, track := range w.ledger.tracks {
		for _, s := range track.open {
			held += s.cost()
		}
		if !track.lagging && len(track.redo) > 0 {
			t.Fatalf("sends that are gone hold back trimming: %v", track.redo)
		}
	}
	if held != w.ledger.bytes+w.ledger.witnessBytes || held > smallBounds().hard {
		t.Fatalf("%d bytes are in memory, and %d on the books", held, w.ledger.bytes+w.ledger.witnessBytes)
	}
	for offset := range floor(w.ledger.checkpoint()) {
		if w.handled[offset] == 0 {
			t.Fatalf("send %d is unhandled, and may be trimmed", offset)
		}
	}
	w.checkBacklog(t)
}

// checkBacklog holds the count against the log. After a crash, what is to be repeated counts too.
func (w *world) checkBacklog(t *rapid.T) {
	unhandled := map[string]int64{}
	for _, record := range w.log[:w.ledger.head] {
		if service, _ := splitSendKey(record.Key); w.handled[record.Offset] == 0 {
			unhandled[string(service)]++
		}
	}
	_, counted := w.ledger.backlog()
	for _, service := range []string{"a", "b", "c"} {
		if got, want := counted[service].Sends, unhandled[service]; got < want || got > want && !w.crashed {
			t.Fatalf("the backlog of %s is given as %d, and is %d", service, got, want)
		}
	}
}

func TestNoSendIsLost(t *testing.T) {
	// A run with -rapid.seed or -rapid.checks explores further.
	given := map[string]bool{}
	flag.Visit(func(f *flag.Flag) { given[f.Name] = true })
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "300", "rapid.steps": "200"} {
		if !given[name] {
			must(t, flag.Set(name, value))
		}
	}
	services, batchSize := []string{"a", "b", "c"}, rapid.IntRange(1, 8)
	rapid.Check(t, func(t *rapid.T) {
		w := &world{stored: []*wirev1.Checkpoint{{}}, handled: map[int64]int{}, attempts: map[int64]int{}}
		w.resume(w.stored[0])
		// A deposed reader's checkpoint may land late, so any stored one may count.
		anyStored := func(t *rapid.T) *wirev1.Checkpoint {
			return w.stored[len(w.stored)-1-rapid.IntRange(0, len(w.stored)-1).Draw(t, "age")]
		}
		actions := map[string]func(*rapid.T){
			"": w.check,
			"send": func(t *rapid.T) {
				for range batchSize.Draw(t, "sends") {
					w.log = append(w.log, kafka.Record{
						Offset: int64(len(w.log)),
						Key:    SendKey(rapid.SampledFrom(services).Draw(t, "service"), rapid.SampledFrom([]string{"", "x", "y"}).Draw(t, "key")),
						Value:  make([]byte, rapid.SampledFrom([]int{0, 0, 0, 100, largestSend}).Draw(t, "size")),
					})
				}
			},
			"read head":   func(t *rapid.T) { w.ledger.readHead(w.fetch(w.ledger.head, batchSize.Draw(t, "batch")), ignore) },
			"read behind": func(t *rapid.T) { w.readBehind(batchSize.Draw(t, "batch")) },
			"take": func(t *rapid.T) {
				for range batchSize.Draw(t, "workers") {
					w.take(t, rapid.SampledFrom(services).Draw(t, "service"))
				}
			},
			"finish": w.settle(w.finish),
			"hold":   w.settle(func(s *Send) { s.track.putBack(s); s.track.probing = true }),
			"retry": w.settle(func(s *Send) {
				s.track.wanted = 3
				s.Attempts++
				s.History.Failures++
				w.attempts[s.Offset]++
				s.track.again = append(s.track.again, s)
			}),
			"checkpoint": func(*rapid.T) { w.stored = append(w.stored, proto.CloneOf(w.ledger.checkpoint())) },
			"trim":       func(t *rapid.T) { w.trimmed = max(w.trimmed, floor(anyStored(t))) },
		}
		if rapid.Bool().Draw(t, "restarts") {
			actions["restart"] = func(*rapid.T) { w.resume(w.ledger.checkpoint()) }
		}
		if rapid.Bool().Draw(t, "crashes") {
			actions["crash"] = func(t *rapid.T) { w.resume(anyStored(t)); w.crashed = true }
		}
		t.Repeat(actions)

		for round := 0; w.ledger.head < int64(len(w.log)) || len(w.ledger.tracks) > 0; round++ {
			if round > 10*len(w.log)+10 {
				t.Fatalf("the queue does not drain: %v", w.ledger.checkpoint())
			}
			w.ledger.readHead(w.fetch(w.ledger.head, 8), ignore)
			w.readBehind(8)
			for _, service := range services {
				w.take(t, service)
			}
			for _, s := range w.inHand {
				w.finish(s)
			}
			w.inHand = nil
		}
		for _, record := range w.log {
			if n := w.handled[record.Offset]; n == 0 || n > 1 && !w.crashed {
				t.Fatalf("send %d was handled %d times", record.Offset, n)
			}
		}
	})
}

func (l *ledger) feed(records ...kafka.Record) {
	for i := range records {
		records[i].Offset = l.head + int64(i)
	}
	l.readHead(kafka.Batch{Records: records, Next: l.head + int64(len(records))}, ignore)
}

func TestStuckServicesLeaveRoomForOthers(t *testing.T) {
	l, value := newLedger(&wirev1.Checkpoint{}, defaultBounds()), make([]byte, 1024)
	for i := range 21 {
		l.feed(slices.Repeat([]kafka.Record{{Key: SendKey(fmt.Sprint(i), ""), Value: value}}, 5000)...)
	}
	if ready := l.tracks["20"].ready(); ready < 100 || l.bytes > defaultBounds().shared {
		t.Fatalf("after 20 stuck services, the next has %d sends in memory, and all have %d bytes", ready, l.bytes)
	}
}

func TestCheckpointDoesNotListUntriedSends(t *testing.T) {
	l := newLedger(&wirev1.Checkpoint{}, defaultBounds())
	l.feed(slices.Repeat([]kafka.Record{{Key: SendKey("a", "")}}, 1000)...)
	l.tracks["a"].take(time.Time{})
	if saved := l.checkpoint().Tracks[0]; saved.Position != 1 || len(saved.Pending) != 1 {
		t.Fatalf("the position is %d, with %d pending", saved.Position, len(saved.Pending))
	}
}

func TestWhatExpiresIsOfferedFirst(t *testing.T) {
	now := time.Now()
	old := now.Add(-time.Hour)
	for name, prepare := range map[string]func(*ledger, *track, *Send){
		"put back before a younger one": func(_ *ledger, t *track, first *Send) {
			young := t.take(now)
			t.putBack(first)
			t.putBack(young)
		},
		"behind an earlier one of its key": func(l *ledger, t *track, first *Send) { l.finish(t, first) },
		"beside a younger retry": func(_ *ledger, t *track, first *Send) {
			t.again = append(t.again, t.take(now))
			t.putBack(first)
		},
	} {
		l := newLedger(&wirev1.Checkpoint{}, defaultBounds())
		keyed := kafka.Record{Key: SendKey("a", "k"), Time: old}
		l.feed(keyed, keyed, kafka.Record{Key: SendKey("a", ""), Time: now})
		track := l.tracks["a"]
		prepare(l, track, track.take(now))
		if s := track.take(now); !s.Time.Equal(old) {
			t.Errorf("%s: got the young send", name)
		}
	}
}
