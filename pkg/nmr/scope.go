package nmr

import (
	"context"
	"sync"
	"time"
)

// scope is a provider's context. It hides the consumer's values, as a trip to
// another node would, and starts its timer only if somebody waits on it, which
// spares a quick local call most of its allocations.
type scope struct {
	parent   context.Context
	deadline time.Time
	exchange Exchange

	mu     sync.Mutex
	timed  context.Context
	cancel context.CancelFunc
	ended  bool
}

type scopeKey struct{}

func newScope(parent context.Context, timeout time.Duration, x *Exchange) *scope {
	deadline := time.Now().Add(timeout)
	if sooner, ok := parent.Deadline(); ok && sooner.Before(deadline) {
		deadline = sooner
	}
	return &scope{
		parent:   parent,
		deadline: deadline,
		exchange: Exchange{Pattern: x.Pattern, To: x.To, In: x.In, Depth: x.Depth, Hops: x.Hops, Trace: x.Trace, begun: true},
	}
}

func (s *scope) Deadline() (time.Time, bool) { return s.deadline, true }

func (s *scope) Done() <-chan struct{} { return s.arm().Done() }

func (s *scope) Err() error {
	s.mu.Lock()
	idle := s.timed == nil && !s.ended
	s.mu.Unlock()
	if idle && s.parent.Err() == nil && time.Until(s.deadline) > 0 {
		return nil
	}
	return s.arm().Err()
}

func (s *scope) Value(key any) any {
	if key == (scopeKey{}) {
		return s
	}
	return nil
}

// AfterFunc spares each derived context a goroutine.
func (s *scope) AfterFunc(f func()) (stop func() bool) { return context.AfterFunc(s.arm(), f) }

func (s *scope) arm() context.Context {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.timed == nil {
		s.timed, s.cancel = context.WithDeadline(s.parent, s.deadline)
		if s.ended {
			s.cancel()
		}
	}
	return s.timed
}

func (s *scope) end() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ended = true
	if s.cancel != nil {
		s.cancel()
	}
}
