package httpbinding

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"
	"google.golang.org/protobuf/proto"

	"github.com/esbnode/esbnode/internal/wire"
	"github.com/esbnode/esbnode/pkg/components"
	"github.com/esbnode/esbnode/pkg/nmr"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	testLimit = 1 << 20
	// patience bounds a wait that ends at once unless the code is wrong.
	patience = 20 * time.Second
)

type object = map[string]any

// rig is a node in small: a binding behind a real server, a router and a channel.
type rig struct {
	t         testing.TB
	binding   *Binding
	component components.Component
	router    *nmr.Router
	channel   *nmr.Channel
	server    *httptest.Server
	client    *http.Client
	// timeout is given to the services that are deployed next.
	timeout time.Duration
}

func newRig(t testing.TB, tune ...func(*Binding)) *rig {
	limits := nmr.Limits{MessageBytes: testLimit}
	r := &rig{t: t, binding: New(), router: nmr.NewRouter("a", limits)}
	for _, change := range tune {
		change(r.binding)
	}
	r.component = r.binding.Component()
	r.channel = nmr.NewChannel(r.router.Deliver, limits)
	r.server = httptest.NewServer(r.binding)
	r.client = &http.Client{
		Transport:     &http.Transport{DisableCompression: true, MaxIdleConnsPerHost: 64},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	t.Cleanup(r.server.Close)
	t.Cleanup(r.client.CloseIdleConnections)
	return r
}

// onOneNodeAndTwo runs a test as it is, and with each message and failure passed
// through the bytes that would go to another node.
func onOneNodeAndTwo(t *testing.T, test func(*testing.T, *rig)) {
	t.Run("local", func(t *testing.T) { test(t, newRig(t)) })
	t.Run("remote", func(t *testing.T) {
		r := newRig(t)
		r.channel = nmr.NewChannel(func(ctx context.Context, x *nmr.Exchange) (*nmr.Message, error) {
			far := &nmr.Exchange{Pattern: x.Pattern, To: x.To, In: wire.ToMessage(carry(t, wire.FromMessage(x.In)))}
			out, err := r.router.Deliver(ctx, far)
			x.To = far.To
			if err != nil {
				return nil, wire.ToFailure(carry(t, wire.FromFailure(err)))
			} else if out == nil {
				return nil, nil
			}
			return wire.ToMessage(carry(t, wire.FromMessage(out))), nil
		}, r.channel.Limits())
		test(t, r)
	})
}

func carry[M proto.Message](t *testing.T, sent M) M {
	data, err := proto.Marshal(sent)
	received := sent.ProtoReflect().New().Interface()
	if err == nil {
		err = proto.Unmarshal(data, received)
	}
	if err != nil {
		t.Errorf("carrying %T: %v", sent, err)
	}
	return received.(M)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func address(name string) nmr.Address { return nmr.Address{Name: "default/" + name} }

func check(role *components.Role, settings object) components.Report {
	var report components.Report
	role.Check(must(json.Marshal(settings)), &report)
	return report
}

func (r *rig) deploy(role *components.Role, d components.Deployment, settings object) (*components.Unit, error) {
	d.Node, d.Channel, d.Log = "a", r.channel, slog.New(slog.DiscardHandler)
	unit, err := role.Deploy(r.t.Context(), d, must(json.Marshal(settings)))
	if err == nil {
		r.t.Cleanup(func() {
			ctx, cancel := context.WithTimeout(context.Background(), patience)
			defer cancel()
			if err := unit.Undeploy(ctx); err != nil {
				r.t.Errorf("undeploy: %v", err)
			}
		})
	}
	return unit, err
}

func (r *rig) inbound(settings object, pattern nmr.Pattern, to string) *components.Unit {
	r.t.Helper()
	if report := check(r.component.Inbound, settings); len(report.Problems) > 0 {
		r.t.Fatalf("problems: %v", report.Problems)
	}
	target := components.Target{To: address(to), Pattern: pattern, Operation: "op"}
	unit := must(r.deploy(r.component.Inbound, components.Deployment{Namespace: "default", Target: target}, settings))
	if err := unit.Start(r.t.Context()); err != nil {
		r.t.Fatal(err)
	}
	return unit
}

func (r *rig) service(name string, settings object) *components.Unit {
	unit := must(r.deploy(r.component.Service, components.Deployment{Namespace: "default", Service: address(name).Name}, settings))
	r.provide(name, unit.Serve)
	return unit
}

func (r *rig) provide(name string, handler nmr.Handler) {
	r.router.Activate(nmr.Endpoint{Service: address(name).Name, Timeout: r.timeout, Handler: handler})
}

// answering provides a service that always gives the same answer.
func (r *rig) answering(name string, out *nmr.Message, err error) {
	r.provide(name, func(context.Context, *nmr.Exchange) (*nmr.Message, error) { return out, err })
}

// recording provides the service "s", which hands over its requests.
func (r *rig) recording() <-chan *nmr.Message {
	requests := make(chan *nmr.Message, 16)
	r.provide("s", nmr.Simple(func(_ context.Context, in *nmr.Message) (*nmr.Message, error) {
		requests <- in
		return nil, nil
	}))
	return requests
}

// proxy passes /legacy/ through to the backend's /api.
func (r *rig) proxy(backendURL string) {
	r.service("legacy", object{"url": backendURL + "/api", "passthrough": true})
	r.inbound(object{"path": "/legacy/"}, nmr.InOut, "legacy")
}

func (r *rig) call(name string, in *nmr.Message) (*nmr.Message, *nmr.Failure) {
	out, err := r.channel.Call(r.t.Context(), address(name), in)
	return out, nmr.AsFailure(err)
}

type result struct {
	status int
	header http.Header
	body   string
}

// do sends a request whose headers are given as "Name: value".
func (r *rig) do(method, path, body string, headers ...string) result {
	request := must(http.NewRequest(method, r.server.URL+path, strings.NewReader(body)))
	request.Header["User-Agent"] = nil
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		request.Header.Add(name, value)
	}
	response, err := r.client.Do(request)
	if err != nil {
		r.t.Errorf("%s %s: %v", method, path, err)
		return result{}
	}
	defer response.Body.Close()
	return result{response.StatusCode, response.Header, string(must(io.ReadAll(response.Body)))}
}

// rawConn sends what a well-behaved client would not.
type rawConn struct{ net.Conn }

func (r *rig) open(format string, args ...any) rawConn {
	conn := must(net.Dial("tcp", r.server.Listener.Addr().String()))
	r.t.Cleanup(func() { _ = conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(patience))
	must(fmt.Fprintf(conn, format, args...))
	return rawConn{conn}
}

func (c rawConn) result() result {
	response, err := http.ReadResponse(bufio.NewReader(c), nil)
	if err != nil {
		return result{body: err.Error()}
	}
	defer response.Body.Close()
	return result{response.StatusCode, response.Header, string(must(io.ReadAll(response.Body)))}
}

func wantProblem(t *testing.T, got result, status int, code, words string) problem {
	t.Helper()
	var p problem
	if err := json.Unmarshal([]byte(got.body), &p); err != nil || got.header.Get("Content-Type") != "application/problem+json" {
		t.Fatalf("want a problem, got %+v", got)
	}
	if got.status != status || p.Status != status || p.Code != code || !strings.Contains(p.Message, words) || p.Detail != p.Message {
		t.Errorf("want %d %s with %q, got %d %s", status, code, words, got.status, got.body)
	}
	return p
}

func wantFailure(t *testing.T, got *nmr.Failure, kind nmr.Kind, code, words string) {
	t.Helper()
	if got == nil || got.Kind != kind || got.Code != code || !strings.Contains(got.Message, words) {
		t.Fatalf("want %s %s with %q, got %v", kind, code, words, got)
	}
}

func backend(t testing.TB, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

// seen is a request as a backend got it.
type seen struct {
	method, uri, host, body string
	header                  http.Header
}

func recordingBackend(t *testing.T) (string, <-chan seen) {
	requests := make(chan seen, 16)
	return backend(t, func(_ http.ResponseWriter, r *http.Request) {
		requests <- seen{r.Method, r.RequestURI, r.Host, string(must(io.ReadAll(r.Body))), r.Header}
	}), requests
}

func next[T any](t *testing.T, from <-chan T) T {
	t.Helper()
	select {
	case value := <-from:
		return value
	case <-time.After(patience):
		t.Fatal("nothing arrived")
		panic("unreachable")
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}
