package httpbinding

import (
	"context"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
)

// mount is an inbound from one start to the next stop.
type mount struct {
	*inbound
	requests sync.WaitGroup
	// abandoned is set once stop has given up waiting for the requests.
	abandoned atomic.Bool

	mu     sync.RWMutex
	closed bool
}

func (m *mount) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	routed := w.(*muxWriter)
	if !m.enter() {
		// It was stopped just after the request chose it.
		m.binding.route(routed, r)
		return
	}
	defer m.requests.Done()
	m.serve(routed.ResponseWriter, r)
}

func (m *mount) enter() bool {
	m.mu.RLock()
	defer m.mu.RUnlock()
	if !m.closed {
		m.requests.Add(1)
	}
	return !m.closed
}

// drain admits no more requests, and waits for those under way.
func (m *mount) drain(ctx context.Context) error {
	m.mu.Lock()
	m.closed = true
	m.mu.Unlock()

	idle := make(chan struct{})
	go func() {
		m.requests.Wait()
		close(idle)
	}()
	select {
	case <-idle:
		return nil
	case <-ctx.Done():
		m.abandoned.Store(true)
		return ctx.Err()
	}
}

// mounts are the started inbounds. A change only discards the table and the next
// request builds it, so that starting a thousand inbounds does not build a thousand.
type mounts struct {
	table atomic.Pointer[table]

	mu      sync.Mutex
	started []*mount // oldest first
}

func (ms *mounts) add(m *mount) {
	ms.mu.Lock()
	defer ms.mu.Unlock()
	ms.started = append(ms.started, m)
	ms.table.Store(nil)
}

func (ms *mounts) remove(m *mount) {
	ms.mu.Lock()
	defer ms.mu.Unlock()
	ms.started = slices.DeleteFunc(ms.started, func(other *mount) bool { return other == m })
	ms.table.Store(nil)
}

func (ms *mounts) current() *table {
	if t := ms.table.Load(); t != nil {
		return t
	}
	ms.mu.Lock()
	defer ms.mu.Unlock()
	if ms.table.Load() == nil {
		ms.table.Store(newTable(ms.started))
	}
	return ms.table.Load()
}

// table routes requests to a fixed set of mounts.
type table struct {
	mux *http.ServeMux
	// displaced has a mux for each mount that conflicts with a newer one, as
	// during an update. It keeps the requests that the newer one does not match.
	displaced []*http.ServeMux
	// wantsCertificate says that some mount knows its callers by theirs.
	wantsCertificate bool
}

func newTable(started []*mount) *table {
	t := &table{mux: http.NewServeMux()}
	seen := make(map[string]bool, len(started))
	for _, m := range slices.Backward(started) {
		if !seen[m.pattern] && register(t.mux, m.pattern, m) != nil {
			alone := http.NewServeMux()
			alone.Handle(m.pattern, m)
			t.displaced = append(t.displaced, alone)
		}
		seen[m.pattern] = true
		t.wantsCertificate = t.wantsCertificate || m.guard.WantsCertificate()
	}
	return t
}

func (t *table) muxFor(r *http.Request) *http.ServeMux {
	chosen := t.mux
	for _, older := range t.displaced {
		if _, pattern := older.Handler(r); pattern != "" {
			if _, rival := chosen.Handler(r); rival == "" || outranks(pattern, rival, r) {
				chosen = older
			}
		}
	}
	return chosen
}

// outranks reports whether pattern is the more specific of two that match r.
func outranks(pattern, rival string, r *http.Request) bool {
	mux, err := muxOf(pattern, rival)
	if err != nil {
		return false
	}
	_, winner := mux.Handler(r)
	return winner == pattern
}
