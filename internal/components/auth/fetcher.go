package auth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/esbnode/esbnode/internal/components/clienttls"
)

const (
	fetchWait = 5 * time.Second
	// failurePause is how long after a failed fetch there is no other, and its error stands.
	failurePause     = time.Second
	maxResponseBytes = 1 << 20
)

var errTooSlow = errors.New("no answer in time")

// fetcher keeps something that comes from an identity provider. One fetch runs at a
// time, and apart from the requests that wait for it, so that none can cut it short.
type fetcher[T any] struct {
	client *http.Client
	fetch  func(context.Context, *http.Client) (T, error)
	// warn is told when an outage begins.
	warn func(error)
	life context.Context
	end  context.CancelFunc

	state atomic.Pointer[fetched[T]]
	mu    sync.Mutex
	// running is closed after the fetch that is under way, and is nil without one.
	running chan struct{}
}

// fetched is what a fetcher knows at one time.
type fetched[T any] struct {
	// value is from the last fetch that worked, which ended at the time in at.
	value T
	at    time.Time
	// err is set if one has failed since.
	err      error
	failedAt time.Time
}

func newFetcher[T any](
	trust clienttls.Settings, fetch func(context.Context, *http.Client) (T, error), log *slog.Logger, warning string,
) (*fetcher[T], error) {
	config, err := trust.Config()
	if err != nil {
		return nil, fmt.Errorf("tls: %w", err)
	}
	log = cmp.Or(log, slog.Default())
	f := &fetcher[T]{fetch: fetch, warn: func(err error) { log.Warn(warning, "error", err) }, client: &http.Client{
		Transport: bounded{&http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: config, DisableKeepAlives: true}},
		// A redirect could lead a secret elsewhere, or the fetch away from TLS.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	f.life, f.end = context.WithCancel(context.Background())
	f.state.Store(&fetched[T]{})
	return f, nil
}

func (f *fetcher[T]) latest() *fetched[T] { return f.state.Load() }

// refresh sees to it that something newer than known is on its way. It returns nil if there is nothing to wait for.
func (f *fetcher[T]) refresh(known *fetched[T]) <-chan struct{} {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.latest() != known {
		return nil
	}
	if f.running == nil && time.Since(known.failedAt) >= failurePause {
		f.running = make(chan struct{})
		go f.run()
	}
	return f.running
}

// await is refresh, and returns what is known afterwards.
func (f *fetcher[T]) await(ctx context.Context, known *fetched[T]) *fetched[T] {
	if done := f.refresh(known); done != nil {
		select {
		case <-done:
		case <-ctx.Done():
			return &fetched[T]{value: known.value, at: known.at, err: errTooSlow}
		}
	}
	return f.latest()
}

func (f *fetcher[T]) run() {
	ctx, cancel := context.WithTimeout(f.life, fetchWait)
	defer cancel()
	value, err := f.fetch(ctx, f.client)

	f.mu.Lock()
	defer f.mu.Unlock()
	next := &fetched[T]{value: value, at: time.Now()}
	if before := f.latest(); err != nil {
		next = &fetched[T]{value: before.value, at: before.at, err: err, failedAt: time.Now()}
		if before.err == nil && f.life.Err() == nil {
			f.warn(err)
		}
	}
	f.state.Store(next)
	close(f.running)
	f.running = nil
}

func (f *fetcher[T]) close() { f.end() }

// bounded cuts off responses that are past maxResponseBytes.
type bounded struct{ http.RoundTripper }

func (b bounded) RoundTrip(r *http.Request) (*http.Response, error) {
	response, err := b.RoundTripper.RoundTrip(r)
	if err == nil {
		response.Body = http.MaxBytesReader(nil, response.Body, maxResponseBytes)
	}
	return response, err
}
