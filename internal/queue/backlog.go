package queue

import "time"

// Backlog is a number of unfinished sends, whether in Kafka alone, in memory or with a handler.
type Backlog struct {
	Sends int64
	// Oldest is when the first of them entered the queue. It is zero until one has been read.
	Oldest time.Time
}

// Plus returns both backlogs as one.
func (b Backlog) Plus(other Backlog) Backlog {
	if b.Oldest.IsZero() || !other.Oldest.IsZero() && other.Oldest.Before(b.Oldest) {
		b.Oldest = other.Oldest
	}
	b.Sends += other.Sends
	return b
}

// Age returns how long the oldest send has waited. A sender's clock may be ahead, which gives 0.
func (b Backlog) Age(now time.Time) time.Duration {
	if b.Oldest.IsZero() {
		return 0
	}
	return max(now.Sub(b.Oldest), 0)
}

// Backlog returns what the queue held at the last fetch, and does not ask Kafka. The total
// includes sends that are yet to be read for the first time, whose service is not known.
func (r *Reader) Backlog() (total Backlog, byService map[string]Backlog) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.ledger.backlog()
}

func (l *ledger) backlog() (total Backlog, byService map[string]Backlog) {
	total.Sends = max(l.end-l.head, 0)
	byService = make(map[string]Backlog, len(l.tracks))
	for service, t := range l.tracks {
		if part := t.backlog(); part.Sends > 0 {
			byService[service], total = part, total.Plus(part)
		}
	}
	return total, byService
}

func (t *track) depth() int64 { return max(t.unfinished, int64(len(t.open))) }

// backlog relies on a track reading in order: what is only in Kafka is younger than what it has reached.
func (t *track) backlog() Backlog {
	b := Backlog{Sends: t.depth(), Oldest: t.reached}
	if len(t.open) > 0 {
		b.Oldest = time.Time{}
	}
	for _, s := range t.open {
		b = b.Plus(Backlog{Oldest: s.Time})
	}
	return b
}
