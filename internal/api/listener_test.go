package api_test

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"

	"github.com/esbnode/esbnode/internal/api"
	"github.com/esbnode/esbnode/internal/secure"
	"github.com/esbnode/esbnode/internal/secure/securetest"
	"github.com/esbnode/esbnode/pkg/client"
	"github.com/esbnode/esbnode/pkg/nmr"
	esbnodev1 "github.com/esbnode/esbnode/proto/esbnode/v1"
)

const adminToken, pluginToken, clientToken = "for-admins", "for-plugins", "for-clients"

// listener is a server with TLS and tokens, and its clients.
type listener struct {
	*api.Server
	// conn sends no token of its own, and client sends the admin's.
	conn   *grpc.ClientConn
	client *client.Client
}

// troubledAdmin fails in the ways that the server must turn into a status.
type troubledAdmin struct {
	esbnodev1.UnimplementedAdminServer
}

func (troubledAdmin) Delete(context.Context, *esbnodev1.DeleteRequest) (*esbnodev1.DeleteResponse, error) {
	panic("a private thought")
}

func (troubledAdmin) Purge(*esbnodev1.PurgeRequest, grpc.ServerStreamingServer[esbnodev1.PurgeResponse]) error {
	panic("a private thought")
}

func (troubledAdmin) Replay(*esbnodev1.ReplayRequest, grpc.ServerStreamingServer[esbnodev1.ReplayResponse]) error {
	return nmr.Errorf(nmr.CodeUnavailable, "Kafka is away")
}

// listen serves the handler as default/svc on node a.
func listen(t *testing.T, handler nmr.Handler) *listener {
	t.Helper()
	must := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	cert, key := securetest.Certificate(t)
	serverTLS, err := secure.ServerTLS(cert, key)
	must(err)
	clientTLS, err := secure.ClientTLS(cert, "", "")
	must(err)
	tokens, err := secure.NewTokens(map[secure.Role][]string{
		secure.RoleAdmin: {adminToken}, secure.RolePlugin: {pluginToken}, secure.RoleClient: {clientToken},
	})
	must(err)
	router := nmr.NewRouter("a", nmr.Limits{})
	router.Activate(nmr.Endpoint{Service: "default/svc", Handler: handler})
	l := &listener{Server: api.NewServer(api.Config{
		Channel: nmr.NewChannel(router.Deliver, nmr.Limits{}), Admin: troubledAdmin{}, Plugins: esbnodev1.UnimplementedPluginsServer{},
		Tokens: tokens, TLS: serverTLS, Log: slog.New(slog.DiscardHandler),
	})}
	socket, err := net.Listen("tcp", "127.0.0.1:0")
	must(err)
	served := make(chan error)
	go func() { served <- l.Serve(socket) }()

	// 8 KiB of trailers is what the clients of most languages accept.
	l.conn, err = grpc.NewClient(socket.Addr().String(),
		grpc.WithTransportCredentials(credentials.NewTLS(clientTLS)), grpc.WithMaxHeaderListSize(8<<10))
	must(err)
	l.client, err = client.Dial(socket.Addr().String(), client.WithTLS(clientTLS), client.WithToken(adminToken))
	must(err)
	t.Cleanup(func() {
		_, _ = l.conn.Close(), l.client.Close()
		l.Shutdown(t.Context())
		must(<-served)
	})
	return l
}

func echoing() nmr.Handler {
	return nmr.Simple(func(_ context.Context, in *nmr.Message) (*nmr.Message, error) { return in, nil })
}

func bearing(t *testing.T, token string) context.Context {
	return metadata.AppendToOutgoingContext(t.Context(), "authorization", "Bearer "+token)
}

func expectFailure(t *testing.T, err error, code, text string) {
	t.Helper()
	if failure, ok := errors.AsType[*nmr.Failure](err); !ok || failure.Code != code || !strings.Contains(failure.Message, text) {
		t.Errorf("got %v, want the failure %s with %q", err, code, text)
	}
}
