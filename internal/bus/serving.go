package bus

import (
	"context"
	"fmt"
	"sync"

	wirev1 "github.com/esbnode/esbnode/proto/esbnode/wire/v1"
)

const (
	// maxServingBytes bounds the calls from peers that a node has in hand. Each
	// is charged callOverhead beside its bytes, so their number is bounded too.
	maxServingBytes = 256 << 20
	callOverhead    = 8 << 10
)

type origin struct{ process, serial uint64 }

func originOf(o *wirev1.Origin) origin { return origin{o.GetProcess(), o.GetSerial()} }

// served is a peer's call that is not over yet.
type served struct {
	cost    int
	cancel  context.CancelFunc
	verdict chan *wirev1.Close
}

// serving has the calls that peers have made to this node.
type serving struct {
	mu    sync.Mutex
	calls map[origin]*served
	bytes int
	// emptied, if somebody waits, is closed when the last call ends.
	emptied chan struct{}
}

func newServing() *serving { return &serving{calls: map[origin]*served{}} }

// add reports whether the call was taken on, or else whether it is here already.
func (s *serving) add(o origin, call *served) (added, repeated bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.calls[o] != nil {
		return false, true
	}
	if s.bytes > 0 && s.bytes+call.cost > maxServingBytes {
		return false, false
	}
	s.calls[o] = call
	s.bytes += call.cost
	return true, false
}

func (s *serving) remove(o origin) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.bytes -= s.calls[o].cost
	if delete(s.calls, o); len(s.calls) == 0 && s.emptied != nil {
		close(s.emptied)
		s.emptied = nil
	}
}

func (s *serving) get(o *wirev1.Origin) *served {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.calls[originOf(o)]
}

func (s *serving) cancel(o *wirev1.Origin) {
	if call := s.get(o); call != nil {
		call.cancel()
	}
}

// idle returns once no call is in hand.
func (s *serving) idle(ctx context.Context) error {
	s.mu.Lock()
	if len(s.calls) == 0 {
		s.mu.Unlock()
		return nil
	}
	if s.emptied == nil {
		s.emptied = make(chan struct{})
	}
	emptied := s.emptied
	s.mu.Unlock()
	select {
	case <-emptied:
		return nil
	case <-ctx.Done():
		return fmt.Errorf("finishing the calls of peers: %w", ctx.Err())
	}
}
