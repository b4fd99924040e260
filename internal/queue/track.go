package queue

import (
	"cmp"
	"slices"
	"sync/atomic"
	"time"

	wirev1 "github.com/esbnode/esbnode/proto/esbnode/wire/v1"
)

// Send is a record of the sends partition that is not finished yet. While a
// handler has it, the handler may read it, and change History.
type Send struct {
	// Service comes from the record's key. Value is not decoded yet, and may be anything.
	Service string
	Offset  int64
	Time    time.Time
	Value   []byte
	// Attempts counts the failures that were held against it.
	Attempts int
	// Crashes counts the processes in a row that ended while it was in a component's hands: see MaxCrashes.
	Crashes int
	// History is the handler's memory of earlier tries. It does not outlive the reader.
	History History

	track   *track
	lane    string
	running bool
	// witness says that it is in memory only because its track wanted more sends.
	witness bool
	// leaveRoom, while it runs as a suspect, lets the next one in.
	leaveRoom func()
	alone     atomic.Bool
	// inherited says that it saw a crash in the queue from which it was forwarded.
	inherited bool
}

// History is what tells a poison message from one that met an outage.
type History struct {
	// Failures counts all failed tries, held against the send or not.
	Failures int
	// Successes and Doubts are the endpoint's counts at the last failure.
	Successes, Doubts uint64
	// SingledOut counts the failures before which others had succeeded again.
	SingledOut int
}

// sendOverhead is charged beside a send's bytes, so that the bounds limit the count too.
const sendOverhead = 256

func (s *Send) cost() int { return len(s.Value) + sendOverhead }

// track is the part of a queue that belongs to one service.
type track struct {
	service string

	// A lagging track has more sends than fit in memory. It reads on by itself
	// from cursor, where a send that costs need is waiting for room.
	lagging bool
	cursor  int64
	need    int

	// unfinished counts its sends before the ledger's head, in memory or not. No decision rests on it.
	unfinished int64
	// reached is the time of the last send that it has read, with or without room for it.
	reached time.Time

	// An earlier reader finished every send before resume, except those in redo.
	resume int64
	redo   map[int64]*wirev1.Pending

	// open has the sends in memory. None at or after frontier has been tried.
	open     map[int64]*Send
	bytes    int
	frontier int64
	// wanted is how many sends it should hold, past its share if need be, until one is finished.
	wanted int
	// excused is a large send that has failed. It does not use up the track's
	// allowance, or no other could get through to show whether it is poison.
	excused *Send

	// An open send is with a handler, backing off, in fresh or again, or in lanes
	// behind an earlier one of its key. fresh is sorted by offset, so that its first
	// send is the first to expire.
	fresh, again []*Send
	lanes        map[string][]*Send

	workers int
	// held says that the service takes nothing now, and probing that it has not
	// been seen to work since.
	held, probing bool
}

func newTrack(service string) *track {
	return &track{service: service, open: map[int64]*Send{}, lanes: map[string][]*Send{}}
}

func (t *track) add(s *Send) {
	s.track, t.open[s.Offset] = t, s
	if behind, busy := t.lanes[s.lane]; busy {
		t.lanes[s.lane] = append(behind, s)
		return
	}
	if s.lane != "" {
		t.lanes[s.lane] = nil
	}
	t.offer(s)
}

func (t *track) offer(s *Send) {
	i, _ := slices.BinarySearchFunc(t.fresh, s, func(a, b *Send) int { return cmp.Compare(a.Offset, b.Offset) })
	t.fresh = slices.Insert(t.fresh, i, s)
}

func (t *track) weight() int {
	if t.excused == nil {
		return t.bytes
	}
	return t.bytes - t.excused.cost()
}

func (t *track) ready() int { return len(t.fresh) + len(t.again) }

// take returns the next send to try; there must be one. What is about to expire goes
// first. Then come retries, except while probing: a send that has never failed says
// the most about the backend.
func (t *track) take(expiredBefore time.Time) *Send {
	expiring := func(s *Send) bool { return s.Time.Before(expiredBefore) }
	from, i := &t.again, 0
	if t.probing {
		i = slices.IndexFunc(t.again, expiring)
	}
	if len(t.fresh) > 0 && (len(t.again) == 0 || i < 0 || expiring(t.fresh[0])) {
		from, i = &t.fresh, 0
	}
	list := *from
	i = max(i, 0)
	s := list[i]
	list[i], list[0] = list[0], nil
	*from = list[1:]
	t.frontier = max(t.frontier, s.Offset+1)
	return s
}

// putBack returns a send that could not be tried, keeping its place.
func (t *track) putBack(s *Send) {
	if s.History.Failures == 0 {
		t.offer(s)
	} else {
		t.again = slices.Insert(t.again, 0, s)
	}
}

func (t *track) finish(s *Send) {
	delete(t.open, s.Offset)
	t.unfinished--
	if t.excused == s {
		t.excused = nil
	}
	behind := t.lanes[s.lane]
	if len(behind) == 0 {
		delete(t.lanes, s.lane)
		return
	}
	t.offer(behind[0])
	behind[0] = nil
	t.lanes[s.lane] = behind[1:]
}

// checkpoint lists only the sends that were passed over, not those that are yet to be reached.
func (t *track) checkpoint(head int64) *wirev1.Track {
	position := head
	if t.lagging {
		position = t.cursor
	}
	for offset := range t.open {
		if offset >= max(t.frontier, t.resume) {
			position = min(position, offset)
		}
	}
	saved := &wirev1.Track{Service: []byte(t.service), Position: max(position, t.resume), Unfinished: uint64(t.depth())}
	for _, pending := range t.redo {
		saved.Pending = append(saved.Pending, pending)
	}
	for _, s := range t.open {
		if s.Offset < saved.Position {
			saved.Pending = append(saved.Pending, &wirev1.Pending{
				Offset: s.Offset, Attempts: uint32(s.Attempts), Crashes: uint32(s.stake()), Running: s.running,
			})
		}
	}
	slices.SortFunc(saved.Pending, func(a, b *wirev1.Pending) int { return cmp.Compare(a.Offset, b.Offset) })
	return saved
}
