package grpcbinding

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	pb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/status"

	"github.com/esbnode/esbnode/internal/components/grpc/grpctest"
	"github.com/esbnode/esbnode/pkg/components"
	"github.com/esbnode/esbnode/pkg/nmr"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	testService = "grpc.testing.TestService"
	unary       = testService + "/UnaryCall"
)

type object = map[string]any

var target = nmr.Address{Name: "default/target"}

// rig is a binding with a listener, and a router with one service: the target.
type rig struct {
	*Binding
	t       *testing.T
	router  *nmr.Router
	channel *nmr.Channel
	conn    *grpc.ClientConn
	client  pb.TestServiceClient
	isGRPC  bool
}

const messageLimit = 1 << 20

func newRig(t *testing.T) *rig {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	limits := nmr.Limits{MessageBytes: messageLimit}
	r := &rig{t: t, router: nmr.NewRouter("a", limits)}
	r.channel = nmr.NewChannel(r.router.Deliver, limits)
	r.Binding = New(Config{Address: listener.Addr().String(), OnlyGRPC: func(string) bool { return r.isGRPC }})
	server := grpc.NewServer(r.ServerOptions()...)
	r.RegisterReflection(server)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { server.Stop(); r.Close() })
	r.conn = grpctest.Dial(t, r.address)
	r.client = pb.NewTestServiceClient(r.conn)
	return r
}

func (r *rig) deploy(role *components.Role, to components.Target, settings object) *components.Unit {
	r.t.Helper()
	unit := must(role.Deploy(r.t.Context(), components.Deployment{Namespace: "default", Channel: r.channel, Target: to}, must(json.Marshal(settings))))
	r.t.Cleanup(func() { _ = unit.Undeploy(context.Background()) })
	return unit
}

func (r *rig) provide(handler nmr.Handler) *rig {
	r.router.Activate(nmr.Endpoint{Service: target.Name, Handler: handler})
	return r
}

func (r *rig) service(settings object) *rig {
	r.isGRPC = true
	return r.provide(r.deploy(r.Component().Service, components.Target{}, settings).Serve)
}

// inbound serves the test service, with any further settings.
func (r *rig) inbound(to components.Target, more object) *rig {
	settings := object{"service": testService, "descriptorSet": grpctest.DescriptorSet()}
	for name, value := range more {
		settings[name] = value
	}
	to.To = target
	if err := r.deploy(r.Component().Inbound, to, settings).Start(r.t.Context()); err != nil {
		r.t.Fatal(err)
	}
	return r
}

// proxyRig leads an inbound to a backend.
func proxyRig(t *testing.T) (*rig, *grpctest.Backend) {
	backend := grpctest.Start(t)
	return newRig(t).service(object{"target": backend.Addr, "service": testService}).inbound(components.Target{}, nil), backend
}

func (r *rig) call(body string) (*nmr.Message, error) {
	return r.channel.Call(r.t.Context(), target, &nmr.Message{Body: []byte(body)})
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func second[T any](_ T, err error) error { return err }

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func contains(t *testing.T, got string, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if !strings.Contains(got, text) {
			t.Errorf("%q lacks %q", got, text)
		}
	}
}

// fails wants a failure like "fault invalid".
func fails(t *testing.T, err error, want string, texts ...string) {
	t.Helper()
	failure := nmr.AsFailure(err)
	if failure == nil || fmt.Sprint(failure.Kind, " ", failure.Code) != want {
		t.Fatalf("got %v, want %s", err, want)
	}
	contains(t, failure.Message, texts...)
}

func hasStatus(t *testing.T, err error, want codes.Code, texts ...string) {
	t.Helper()
	if status.Code(err) != want {
		t.Fatalf("got %v, want %s", err, want)
	}
	contains(t, status.Convert(err).Message(), texts...)
}

func await(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for giveUp := time.Now().Add(time.Minute); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(giveUp) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}
