package client_test

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/esbnode/esbnode/pkg/client"
	"github.com/esbnode/esbnode/pkg/nmr"
	esbnodev1 "github.com/esbnode/esbnode/proto/esbnode/v1"
)

func dial(t *testing.T, address string, options ...client.Option) *client.Client {
	t.Helper()
	c, err := client.Dial(address, options...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = c.Close() })
	return c
}

func TestAnUnreachableNodeIsSaidClearly(t *testing.T) {
	plain, stop := startNode()
	defer stop()
	web := httptest.NewServer(http.NotFoundHandler())
	defer web.Close()
	gone := httptest.NewServer(nil)
	gone.Close()

	for cause, c := range map[string]*client.Client{
		"connection refused":        dial(t, gone.Listener.Addr().String()),
		"is this not its gRPC port": dial(t, web.Listener.Addr().String()),
		"look like a TLS handshake": dial(t, plain, client.WithTLS(nil)),
	} {
		_, sendErr := c.Send(t.Context(), "stock", nil)
		_, streamErr := c.Admin().Replay(t.Context(), &esbnodev1.ReplayRequest{})
		for _, err := range []error{sendErr, streamErr} {
			failure, ok := errors.AsType[*nmr.Failure](err)
			if !ok || failure.Code != nmr.CodeUnavailable || !strings.HasPrefix(failure.Message, "cannot reach a node at 127.0.0.1:") ||
				!strings.Contains(failure.Message, cause) || strings.Contains(failure.Message, "desc =") {
				t.Errorf("got %v, want unavailable with %q", err, cause)
			}
		}
	}
}

func TestASilentNodeEndsInTheDeadline(t *testing.T) {
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer silent.Close()
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	_, err = dial(t, silent.Addr().String()).Call(ctx, "stock", nil)
	if !errors.Is(err, context.DeadlineExceeded) || !strings.Contains(err.Error(), "cannot reach") {
		t.Errorf("got %v", err)
	}
}

func TestARefusedTokenStaysAStatus(t *testing.T) {
	address, stop := startNode()
	defer stop()
	if _, err := dial(t, address).Call(t.Context(), "stock", nil); status.Code(err) != codes.Unauthenticated {
		t.Errorf("got %v", err)
	}
}
