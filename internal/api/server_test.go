package api_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"google.golang.org/grpc/health/grpc_health_v1"

	"github.com/esbnode/esbnode/pkg/nmr"
)

// stalled starts a call that lasts until it is released or cancelled.
func stalled(ctx context.Context, t *testing.T) (l *listener, release func(), result <-chan error) {
	begun, released, done := make(chan struct{}), make(chan struct{}), make(chan error, 1)
	l = listen(t, func(ctx context.Context, x *nmr.Exchange) (*nmr.Message, error) {
		close(begun)
		select {
		case <-released:
			return x.In, nil
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	})
	go func() {
		_, err := l.client.Call(ctx, "svc", nil)
		done <- err
	}()
	<-begun
	return l, func() { close(released) }, done
}

func TestShutdownWaitsForCallsButNotForWatchers(t *testing.T) {
	l, release, result := stalled(t.Context(), t)
	servedMethods(t, l) // leaves a reflection stream open
	watch, err := grpc_health_v1.NewHealthClient(l.conn).Watch(t.Context(), &grpc_health_v1.HealthCheckRequest{Service: "esbnode.v1.Bus"})
	if err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{"NOT_SERVING", "SERVING"} {
		if got, err := watch.Recv(); got.GetStatus().String() != want {
			t.Fatalf("got %v, %v, want %s", got, err, want)
		}
		l.SetReady(true)
	}

	patience, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	defer cancel()
	go func() {
		for _, err := watch.Recv(); err == nil; {
			_, err = watch.Recv()
		}
		release()
	}()
	if l.Shutdown(patience); patience.Err() != nil {
		t.Error("the shutdown was held up")
	}
	if err := <-result; err != nil {
		t.Errorf("the running call failed: %v", err)
	}
}

func TestShutdownCutsCallsOffInTheEnd(t *testing.T) {
	l, _, result := stalled(t.Context(), t)
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	l.Shutdown(ended)
	expectFailure(t, <-result, nmr.CodeOutcomeUnknown, "during the request")
	_, err := l.client.Call(t.Context(), "svc", nil)
	expectFailure(t, err, nmr.CodeUnavailable, "cannot reach a node at 127.0.0.1:")
}

func TestCancellingACallEndsItsProvider(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	l, _, result := stalled(ctx, t)
	cancel()
	if err := <-result; !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	patience, stop := context.WithTimeout(t.Context(), 20*time.Second)
	defer stop()
	if l.Shutdown(patience); patience.Err() != nil {
		t.Error("the provider is still running")
	}
}
