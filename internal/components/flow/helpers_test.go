package flow_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"log/slog"
	"sync"
	"testing"

	"github.com/goccy/go-yaml"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/esbnode/esbnode/internal/components/flow"
	"github.com/esbnode/esbnode/pkg/components"
	"github.com/esbnode/esbnode/pkg/nmr"
)

type headers = map[string][]string

// bus is one router, whose services are in the namespace "shop".
type bus struct {
	t       testing.TB
	router  *nmr.Router
	channel *nmr.Channel
	// seen holds what the backends were given, in order.
	seen []*nmr.Message
	mu   sync.Mutex
	log  bytes.Buffer
}

func newBus(t testing.TB) *bus {
	limits := nmr.Limits{MessageBytes: 1 << 20}
	router := nmr.NewRouter("a", limits)
	return &bus{t: t, router: router, channel: nmr.NewChannel(router.Deliver, limits)}
}

func toJSON(t testing.TB, steps string) []byte {
	t.Helper()
	settings, err := yaml.YAMLToJSON([]byte(steps))
	if err != nil {
		t.Fatal(err)
	}
	return settings
}

func (b *bus) flow(name, steps string) *bus {
	b.t.Helper()
	d := components.Deployment{Namespace: "shop", Service: "shop/" + name, Channel: b.channel, Log: slog.New(slog.NewTextHandler(&b.log, nil))}
	unit, err := flow.Component().Service.Deploy(b.t.Context(), d, toJSON(b.t, steps))
	if err != nil {
		b.t.Fatal(err)
	}
	b.router.Activate(nmr.Endpoint{Service: d.Service, Handler: unit.Serve})
	return b
}

func (b *bus) backend(service string, reply *nmr.Message, err error) *bus {
	b.router.Activate(nmr.Endpoint{Service: service, Handler: nmr.Simple(func(_ context.Context, in *nmr.Message) (*nmr.Message, error) {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.seen = append(b.seen, in)
		return reply, err
	})})
	return b
}

func (b *bus) try(in *nmr.Message) (*nmr.Message, error) {
	return b.channel.Call(b.t.Context(), nmr.Address{Name: "shop/main"}, in)
}

func (b *bus) call(in *nmr.Message) *nmr.Message {
	b.t.Helper()
	reply, err := b.try(in)
	if err != nil {
		b.t.Fatal(err)
	}
	return reply
}

// serve hosts a handler as a service of the shop.
func (b *bus) serve(name string, serve func(context.Context, *nmr.Message) (*nmr.Message, error)) *bus {
	b.router.Activate(nmr.Endpoint{Service: "shop/" + name, Handler: nmr.Simple(serve)})
	return b
}

// outcome is the reply's body, or the failure's kind and code.
func (b *bus) outcome(request string) string {
	reply, err := b.try(body(request))
	if failure := nmr.AsFailure(err); failure != nil {
		return string(failure.Kind) + " " + failure.Code
	}
	return string(reply.Body)
}

func (b *bus) seenBodies() (bodies []string) {
	for _, in := range b.seen {
		bodies = append(bodies, string(in.Body))
	}
	return bodies
}

func body(text string) *nmr.Message { return &nmr.Message{Body: []byte(text)} }

func packed(text string) []byte {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = w.Write([]byte(text))
	_ = w.Close()
	return out.Bytes()
}

func expect[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	options := cmp.Options{cmpopts.EquateEmpty(), cmpopts.EquateComparable(nmr.Value{}), cmpopts.IgnoreFields(nmr.Message{}, "ID")}
	if diff := cmp.Diff(want, got, options); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}
