package httpbinding

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/esbnode/esbnode/internal/components/clienttls"
	"github.com/esbnode/esbnode/pkg/nmr"
)

func closedAddress() string {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	return listener.Addr().String()
}

func TestRefusedConnectionIsUnavailable(t *testing.T) {
	r := newRig(t)
	r.service("s", object{"url": "http://" + closedAddress()})
	_, failure := r.call("s", &nmr.Message{Body: []byte("x")})
	wantFailure(t, failure, nmr.KindError, nmr.CodeUnavailable, "refused")
}

func TestBrokenReusedConnectionNeverRunsARequestTwice(t *testing.T) {
	for _, c := range []struct{ method, body string }{{"POST", "x"}, {"POST", ""}, {"GET", ""}} {
		r := newRig(t)
		var runs atomic.Int32
		peers := make(chan string, 4)
		r.service("s", object{"method": c.method, "url": backend(t, func(_ http.ResponseWriter, r *http.Request) {
			peers <- r.RemoteAddr
			if runs.Add(1) == 2 {
				panic(http.ErrAbortHandler)
			}
		})})
		in := &nmr.Message{Body: []byte(c.body)}
		if _, failure := r.call("s", in); failure != nil {
			t.Fatal(failure)
		}
		_, failure := r.call("s", in)
		wantFailure(t, failure, nmr.KindError, nmr.CodeOutcomeUnknown, "broke")
		if before, after := next(t, peers), next(t, peers); runs.Load() != 2 || before != after {
			t.Errorf("%+v: %d runs, where two on one connection were wanted", c, runs.Load())
		}
	}
}

func TestResponseCutShortIsOutcomeUnknown(t *testing.T) {
	r := newRig(t)
	r.proxy(backend(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", "10")
		_, _ = io.WriteString(w, "half")
	}))
	wantProblem(t, r.do("GET", "/legacy/", ""), 502, nmr.CodeOutcomeUnknown, "broke")
}

func TestCallerHangingUpCancelsTheBackend(t *testing.T) {
	onOneNodeAndTwo(t, func(t *testing.T, r *rig) {
		contexts := make(chan context.Context, 1)
		r.proxy(backend(t, func(_ http.ResponseWriter, r *http.Request) {
			contexts <- r.Context()
			<-r.Context().Done()
		}))
		conn := r.open("GET /legacy/ HTTP/1.1\r\nHost: bus\r\n\r\n")
		ctx := next(t, contexts)
		_ = conn.Close()
		next(t, ctx.Done())
	})
}

func TestTLS(t *testing.T) {
	onOneNodeAndTwo(t, func(t *testing.T, r *rig) {
		start := func(clients tls.ClientAuthType) *httptest.Server {
			server := httptest.NewUnstartedServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
			server.TLS, server.Config.ErrorLog = &tls.Config{ClientAuth: clients}, log.New(io.Discard, "", 0)
			server.StartTLS()
			t.Cleanup(server.Close)
			return server
		}
		open, mutual := start(tls.NoClientCert), start(tls.RequireAnyClientCert)
		cert := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: open.Certificate().Raw}))
		key := string(pem.EncodeToMemory(&pem.Block{
			Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(open.TLS.Certificates[0].PrivateKey)),
		}))
		for _, c := range []struct {
			url      string
			settings object
			refusal  string
		}{
			{open.URL, object{"ca": cert}, ""},
			{open.URL, object{"ca": cert, "serverName": "example.com"}, ""},
			{open.URL, object{}, "certificate is not trusted"},
			{open.URL, object{"ca": cert, "serverName": "other.test"}, "certificate is not trusted"},
			{mutual.URL, object{"ca": cert, "cert": cert, "key": key}, ""},
			{mutual.URL, object{"ca": cert}, "client certificate"},
			{"https://" + r.server.Listener.Addr().String(), object{}, "TLS handshake"},
		} {
			r.service("s", object{"url": c.url, "tls": c.settings})
			_, failure := r.call("s", &nmr.Message{})
			if c.refusal != "" {
				wantFailure(t, failure, nmr.KindError, nmr.CodeUnavailable, c.refusal)
			} else if failure != nil {
				t.Error(failure)
			}
		}
	})
}

func TestServicesShareConnectionsUntilTheLastIsUndeployed(t *testing.T) {
	r := newRig(t)
	var opened, closed atomic.Int32
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		switch state {
		case http.StateNew:
			opened.Add(1)
		case http.StateClosed:
			closed.Add(1)
		}
	}
	server.Start()
	defer server.Close()

	older, newer := r.service("older", object{"url": server.URL}), r.service("newer", object{"url": server.URL})
	transport, release, _ := r.binding.transports.acquire(clienttls.Settings{})
	transport.IdleConnTimeout = 0 // so that only Undeploy can close it
	release()
	_, _ = r.call("older", &nmr.Message{})
	_ = older.Undeploy(t.Context())
	if _, failure := r.call("newer", &nmr.Message{}); failure != nil || opened.Load() != 1 {
		t.Fatalf("%d connections, and %v", opened.Load(), failure)
	}
	_ = newer.Undeploy(t.Context())
	eventually(t, "the connection is closed", func() bool { return closed.Load() == 1 })
}
