package queue

import (
	"context"
	"time"
)

// holdPoll is how often a service that takes nothing is asked again.
const holdPoll = 100 * time.Millisecond

// Outcome is what became of one try at a send. The zero value is Hold.
type Outcome struct {
	finished, retry, counted, crashed bool
	after                             time.Duration
}

// Finished says that the send was handled, passed on or dead-lettered.
func Finished() Outcome { return Outcome{finished: true} }

// Hold says that the send was not tried, because its service takes nothing now.
func Hold() Outcome { return Outcome{} }

// Retry says that the send failed, and is to be tried again after a while.
// If counted, the failure is one of its Attempts.
func Retry(after time.Duration, counted bool) Outcome {
	return Outcome{retry: true, after: after, counted: counted}
}

// Crashed says that another process went down with the send in its hands. That adds to its Crashes.
func Crashed() Outcome { return Outcome{retry: true, crashed: true} }

// Begin notes that the send is about to be in a component's hands. After a crash
// it first makes that durable, or a send that kills its node at once would
// never be found out.
func (r *Reader) Begin(ctx context.Context, s *Send) error {
	if err := r.Process.enter(ctx, s); err != nil {
		return err
	}
	r.mu.Lock()
	s.running, r.dirty = true, true
	saved := r.saved
	r.staff(s.track)
	r.mu.Unlock()
	if !r.SawCrash(s) {
		return nil
	}
	nudge(r.saveNow)
	select {
	case <-saved:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Widen asks for n sends of the service in memory, even if they are so large that its share holds
// fewer. Only when different sends are tried does an outage look unlike a poison message.
func (r *Reader) Widen(s *Send, n int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	s.track.wanted = n
	nudge(r.hungry)
}

// staff starts a worker if the track has work for one. Each worker calls it
// as it goes ahead, so their number follows the work. The caller holds r.mu.
func (r *Reader) staff(t *track) {
	if r.stopping || t.held || t.ready() == 0 || t.workers >= r.Workers {
		return
	}
	t.workers++
	s := t.take(r.expiredBefore())
	r.workers.Go(func() { r.work(t, s) })
}

func (r *Reader) work(t *track, s *Send) {
	for {
		outcome := r.Handle(r.handling, r, s)

		r.mu.Lock()
		r.settle(t, s, outcome)
		if r.stopping || t.held || t.ready() == 0 {
			t.workers--
			r.mu.Unlock()
			return
		}
		s = t.take(r.expiredBefore())
		r.staff(t)
		r.mu.Unlock()
	}
}

func (r *Reader) settle(t *track, s *Send, outcome Outcome) {
	if s.running {
		if outcome.crashed {
			s.Crashes = s.stake() + 1
		} else if outcome != Hold() {
			s.Crashes = 0
		}
		r.Process.leave(s)
		s.running, r.dirty = false, true
	}
	switch {
	case outcome.finished:
		r.ledger.finish(t, s)
		t.probing, r.dirty = false, true
		nudge(r.hungry)
	case outcome.retry:
		if outcome.counted {
			s.Attempts++
		}
		r.ledger.failed(t, s)
		nudge(r.hungry)
		r.later(outcome.after, t, func() { t.again = append(t.again, s) })
	default:
		t.putBack(s)
		t.probing = true
		if !t.held {
			t.held = true
			r.later(holdPoll, t, func() { t.held = false })
		}
	}
}

// later makes a change to the track after a while, and sees to the work that results.
func (r *Reader) later(after time.Duration, t *track, change func()) {
	time.AfterFunc(after, func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		change()
		r.staff(t)
	})
}
