package queue

import (
	"bytes"
	"maps"

	"github.com/esbnode/esbnode/internal/kafka"
	wirev1 "github.com/esbnode/esbnode/proto/esbnode/wire/v1"
)

const checkpointVersion = 1

// bounds limit the bytes of one queue's sends in memory. Whatever is past them stays in Kafka.
type bounds struct {
	// shared is for all services together.
	shared int
	// Up to hard, a service that holds nothing may still take one send, so that
	// stuck services do not starve it.
	hard int
	// witnesses is for the sends that failing services hold beyond their share. It is within hard.
	witnesses int
}

func defaultBounds() bounds { return bounds{shared: 32 << 20, hard: 96 << 20, witnesses: 36 << 20} }

// A service may hold this fraction of what the others leave free. With a fixed
// allowance a few stuck services would take everything.
const shareDivisor = 8

// ledger knows which sends of a queue are unfinished. It does no I/O.
type ledger struct {
	bounds bounds
	// head is how far the queue has been read for the services that keep up.
	head int64
	// end is where the queue ended at the last fetch.
	end    int64
	tracks map[string]*track
	// bytes leaves out witnessBytes, which take nothing from any service's share.
	bytes, witnessBytes int
}

func newLedger(saved *wirev1.Checkpoint, b bounds) *ledger {
	l := &ledger{bounds: b, head: saved.Position, tracks: map[string]*track{}}
	for _, part := range saved.Tracks {
		t := newTrack(string(part.Service))
		t.resume = min(part.Position, l.head)
		t.lagging, t.cursor = true, t.resume
		t.unfinished = int64(part.Unfinished)
		t.redo = make(map[int64]*wirev1.Pending, len(part.Pending))
		for _, pending := range part.Pending {
			redo := &wirev1.Pending{Offset: pending.Offset, Attempts: pending.Attempts, Crashes: pending.Crashes}
			if pending.Running {
				redo.Crashes++
			}
			t.redo[pending.Offset] = redo
			t.cursor = min(t.cursor, pending.Offset)
		}
		l.tracks[t.service] = t
	}
	return l
}

// readHead takes in a batch that was fetched at the head.
func (l *ledger) readHead(batch kafka.Batch, added func(*track)) {
	for _, record := range batch.Records {
		service, lane := splitSendKey(record.Key)
		t := l.tracks[string(service)]
		if t == nil {
			t = newTrack(string(service))
			l.tracks[t.service] = t
		}
		t.unfinished++
		if !t.lagging && l.admit(t, record, lane) {
			added(t)
		}
	}
	l.head, l.end = max(l.head, batch.Next), batch.End
}

// hungry returns where to fetch for some lagging track that has room. The
// map's random order shares the fetches among them.
func (l *ledger) hungry() (offset int64, ok bool) {
	for _, t := range l.tracks {
		// Waiting until half is free saves fetching a whole batch for every few sends.
		if t.lagging && (t.weight() <= l.allowance(t)/2 && l.fits(t, t.need) || l.takesWitness(t, t.need)) {
			return t.cursor, true
		}
	}
	return 0, false
}

// readBehind takes in a batch that was fetched at from, for every lagging track whose cursor is in it.
func (l *ledger) readBehind(from int64, batch kafka.Batch, added func(*track)) {
	next := min(batch.Next, l.head)
	reading := map[string]*track{}
	for service, t := range l.tracks {
		if t.lagging && from <= t.cursor && t.cursor <= next {
			reading[service] = t
		}
	}
	for _, record := range batch.Records {
		service, lane := splitSendKey(record.Key)
		t := reading[string(service)]
		if t == nil || record.Offset < t.cursor || record.Offset >= next {
			continue
		}
		if finished := record.Offset < t.resume && t.redo[record.Offset] == nil; finished {
			continue
		}
		if l.admit(t, record, lane) {
			added(t)
		} else {
			delete(reading, t.service)
		}
	}
	for _, t := range reading {
		t.cursor, t.need, t.lagging = next, 0, next < l.head
		// What was to be redone and is not there has been trimmed: another reader finished it.
		maps.DeleteFunc(t.redo, func(offset int64, _ *wirev1.Pending) bool { return offset < next })
		if !t.lagging {
			t.unfinished = int64(len(t.open)) // a stale checkpoint counts trimmed sends too
		}
		l.tidy(t)
	}
}

// admit copies a send into memory or, with no room for it, makes its track lag there.
func (l *ledger) admit(t *track, record kafka.Record, lane []byte) bool {
	t.reached = record.Time
	cost := len(record.Value) + sendOverhead
	witness := !l.fits(t, cost)
	if witness && !l.takesWitness(t, cost) {
		t.lagging, t.cursor, t.need = true, record.Offset, cost
		return false
	}
	s := &Send{Service: t.service, Offset: record.Offset, Time: record.Time, Value: bytes.Clone(record.Value), lane: string(lane), witness: witness}
	if pending := t.redo[s.Offset]; pending != nil {
		s.Attempts, s.Crashes = int(pending.Attempts), int(pending.Crashes)
		delete(t.redo, s.Offset)
	}
	t.add(s)
	l.charge(s, cost)
	return true
}

func (l *ledger) charge(s *Send, cost int) {
	if s.witness {
		l.witnessBytes += cost
	} else {
		l.bytes += cost
		s.track.bytes += cost
	}
}

func (l *ledger) takesWitness(t *track, cost int) bool {
	return len(t.open) < t.wanted && l.witnessBytes+cost <= l.bounds.witnesses && l.bytes+l.witnessBytes+cost <= l.bounds.hard
}

func (l *ledger) fits(t *track, cost int) bool {
	held := l.bytes + l.witnessBytes
	return held == 0 || held+cost <= l.bounds.hard && (t.weight() == 0 || t.weight()+cost <= l.allowance(t))
}

// failed notes that a send stays in memory, to be tried again.
func (l *ledger) failed(t *track, s *Send) {
	if t.excused == nil && !s.witness && s.cost() > l.allowance(t)/2 {
		t.excused = s
	}
}

func (l *ledger) allowance(t *track) int {
	return max(l.bounds.shared-(l.bytes-t.bytes), 0) / shareDivisor
}

func (l *ledger) finish(t *track, s *Send) {
	t.finish(s)
	l.charge(s, -s.cost())
	t.wanted = 0
	l.tidy(t)
}

// tidy forgets a track that has nothing unfinished.
func (l *ledger) tidy(t *track) {
	if !t.lagging && len(t.open) == 0 {
		delete(l.tracks, t.service)
	}
}

func (l *ledger) checkpoint() *wirev1.Checkpoint {
	saved := &wirev1.Checkpoint{Version: checkpointVersion, Position: l.head}
	for _, t := range l.tracks {
		saved.Tracks = append(saved.Tracks, t.checkpoint(l.head))
	}
	return saved
}

// floor returns the offset before which a checkpoint needs no record.
func floor(saved *wirev1.Checkpoint) int64 {
	lowest := saved.Position
	for _, t := range saved.Tracks {
		lowest = min(lowest, t.Position)
		if len(t.Pending) > 0 {
			lowest = min(lowest, t.Pending[0].Offset)
		}
	}
	return lowest
}
