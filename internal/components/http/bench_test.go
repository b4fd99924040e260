package httpbinding

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httputil"
	"net/url"
	"sync"
	"testing"
)

type bufferPool struct{ sync.Pool }

func (p *bufferPool) Get() []byte {
	if buffer, ok := p.Pool.Get().(*[32 << 10]byte); ok {
		return buffer[:]
	}
	return make([]byte, 32<<10)
}

func (p *bufferPool) Put(buffer []byte) { p.Pool.Put((*[32 << 10]byte)(buffer)) }

// BenchmarkPassthrough sends 1 KiB each way. Its figures include the client and the backend.
func BenchmarkPassthrough(b *testing.B) {
	body := bytes.Repeat([]byte("x"), 1<<10)
	origin := backend(b, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		_, _ = w.Write(body)
	})
	r := newRig(b)
	r.proxy(origin)

	transport := &http.Transport{DisableCompression: true, MaxIdleConnsPerHost: maxIdlePerBackend}
	defer transport.CloseIdleConnections()
	target := must(url.Parse(origin))
	bare := &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(target) }, Transport: transport, BufferPool: &bufferPool{},
	}
	for _, proxy := range [][2]string{{"binding", r.server.URL}, {"ReverseProxy", backend(b, bare.ServeHTTP)}} {
		b.Run(proxy[0], func(b *testing.B) {
			b.ReportAllocs()
			b.SetParallelism(8)
			b.RunParallel(func(pb *testing.PB) {
				for pb.Next() {
					response, err := r.client.Post(proxy[1]+"/legacy/a?b=1", "text/plain", bytes.NewReader(body))
					if err != nil {
						b.Error(err)
						return
					}
					if n, err := io.Copy(io.Discard, response.Body); int(n) != len(body) {
						b.Errorf("got %s with %d bytes: %v", response.Status, n, err)
					}
					_ = response.Body.Close()
				}
			})
		})
	}
}

// BenchmarkClash compares all pairs of a thousand claims.
func BenchmarkClash(b *testing.B) {
	claims := make([]string, 1000)
	for i := range claims {
		claims[i] = fmt.Sprintf("GET /api/{tenant}/things-%d/{id}", i)
	}
	for b.Loop() {
		for i, claim := range claims {
			for _, earlier := range claims[:i] {
				if clash(claim, earlier) {
					b.Fatal(claim, earlier)
				}
			}
		}
	}
}
