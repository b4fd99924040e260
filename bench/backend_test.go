//go:build realkafka && linux

package bench

import (
	"encoding/binary"
	"flag"
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

const serialBytes = 8

var backendTime = flag.Duration("backend-time", 0, "how long the stuck backend takes over a message once it is back")

// numbered returns a body that starts with its serial number.
func numbered(serial, size int) []byte {
	body := make([]byte, size)
	binary.BigEndian.PutUint64(body, uint64(serial))
	return body
}

// serve starts an HTTP backend for numbered bodies of one size, and returns its URL.
func serve(b *testing.B, size int, handle func(r *http.Request, serial int)) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var head [serialBytes]byte
		n, _ := io.ReadFull(r.Body, head[:])
		if rest, _ := io.Copy(io.Discard, r.Body); n+int(rest) != size {
			http.Error(w, "the body has the wrong size", http.StatusBadRequest)
			return
		}
		handle(r, int(binary.BigEndian.Uint64(head[:])))
	}))
	b.Cleanup(server.Close)
	return server.URL
}

// stuckBackend hangs until it is released, and then notes which messages reach it.
type stuckBackend struct {
	url      string
	release  func()
	seen     []atomic.Bool
	distinct atomic.Int64
	repeats  atomic.Int64
}

func newStuckBackend(b *testing.B, count, size int) *stuckBackend {
	released := make(chan struct{})
	s := &stuckBackend{release: sync.OnceFunc(func() { close(released) }), seen: make([]atomic.Bool, count)}
	s.url = serve(b, size, func(r *http.Request, serial int) {
		select {
		case <-r.Context().Done():
		case <-released:
			time.Sleep(*backendTime)
			if s.seen[serial].Swap(true) {
				s.repeats.Add(1)
			} else {
				s.distinct.Add(1)
			}
		}
	})
	return s
}
