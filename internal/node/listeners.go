package node

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/esbnode/esbnode/internal/api"
)

const (
	maxHeaderBytes = 64 << 10
	headerWait     = 10 * time.Second
	// idleWait is longer than that of the usual load balancers, so that they are the ones to hang up.
	idleWait = 11 * time.Minute
)

// listeners are bound before anything else is started, so that a busy port is found at once.
type listeners struct {
	web, ops httpListener
	grpc     net.Listener
}

type httpListener struct {
	net.Listener
	server *http.Server
}

func (l *listeners) listen(cfg Config) (err error) {
	if l.web.Listener, err = net.Listen("tcp", cfg.HTTPListen); err != nil {
		return fmt.Errorf("--http-listen: %w", err)
	}
	if l.ops.Listener, err = net.Listen("tcp", cfg.OpsListen); err != nil {
		return fmt.Errorf("--ops-listen: %w", err)
	}
	if l.grpc, err = net.Listen("tcp", cfg.GRPCListen); err != nil {
		return fmt.Errorf("--grpc-listen: %w", err)
	}
	return api.CheckExposure(l.grpc.Addr(), cfg.Tokens, cfg.Insecure)
}

// HTTPAddr is where the node serves its HTTP inbounds.
func (l *listeners) HTTPAddr() string { return l.web.Addr().String() }

// GRPCAddr is where the node serves its gRPC API.
func (l *listeners) GRPCAddr() string { return l.grpc.Addr().String() }

// OpsAddr is where the node serves its metrics and probes.
func (l *listeners) OpsAddr() string { return l.ops.Addr().String() }

func (l *listeners) closeListeners() {
	if l.ops.server != nil {
		_ = l.ops.server.Close()
	}
	for _, listener := range []net.Listener{l.web.Listener, l.ops.Listener, l.grpc} {
		if listener != nil {
			_ = listener.Close() // its server may have closed it
		}
	}
}

func (n *Node) serveHTTP(l *httpListener, handler http.Handler, secure *tls.Config) {
	l.server = &http.Server{
		Handler: handler, TLSConfig: secure, MaxHeaderBytes: maxHeaderBytes, ReadHeaderTimeout: headerWait, IdleTimeout: idleWait,
		ErrorLog: slog.NewLogLogger(n.log.Handler(), slog.LevelDebug),
	}
	serve := l.server.Serve
	if secure != nil {
		serve = func(listener net.Listener) error { return l.server.ServeTLS(listener, "", "") }
	}
	go func() {
		if err := serve(l.Listener); !errors.Is(err, http.ErrServerClosed) {
			n.fail(err)
		}
	}()
}

// stopAccepting returns once the requests under way have been answered, or cut off at the end of ctx.
func (n *Node) stopAccepting(ctx context.Context) {
	var stopping sync.WaitGroup
	stopping.Go(func() { n.api.Shutdown(ctx) })
	if n.web.server.Shutdown(ctx) != nil {
		_ = n.web.server.Close()
	}
	stopping.Wait()
}
