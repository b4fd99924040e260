package client

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/esbnode/esbnode/pkg/components"
)

const (
	defaultCredit  = 256
	reconnectPause = time.Second
)

// Plugin is a component that runs in a process of its own. Assemblies name it as
// `plugin: {name: NAME, config: SETTINGS}`.
type Plugin struct {
	components.Component
	// Version is shown in the node's log.
	Version string
	// Concurrency is how many exchanges it takes at once from each node: 256 if zero.
	Concurrency int
}

// Main serves the nodes that the environment names, until SIGTERM or an interrupt, and then
// exits. A node sets that environment for the plugins that it starts. For any other:
//
//	ESBNODE_SERVER        the nodes' gRPC addresses, with commas between; 127.0.0.1:9090 by default
//	ESBNODE_TOKEN         a plugin token
//	ESBNODE_TOKEN_FILE    or a file whose first token is used, read at each connection
//	ESBNODE_TLS           "true" to connect with TLS
//	ESBNODE_TLS_CA        a PEM file of authorities to trust, which implies TLS
func (p Plugin) Main() {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	context.AfterFunc(ctx, stop) // a second signal ends it at once
	if err := p.main(ctx); err != nil {
		fmt.Fprintf(os.Stderr, "plugin %s: %v\n", p.Name, err)
		os.Exit(1)
	}
	os.Exit(0)
}

func (p Plugin) main(ctx context.Context) error {
	if _, err := tokenInEnvironment(); err != nil {
		return err
	}
	options := []Option{func(s *settings) { s.token = tokenInEnvironment }}
	if file := os.Getenv("ESBNODE_TLS_CA"); file != "" {
		pem, err := os.ReadFile(file)
		if err != nil {
			return fmt.Errorf("ESBNODE_TLS_CA: %w", err)
		}
		authorities := x509.NewCertPool()
		if !authorities.AppendCertsFromPEM(pem) {
			return fmt.Errorf("ESBNODE_TLS_CA: %s holds no PEM certificate", file)
		}
		options = append(options, WithTLS(&tls.Config{RootCAs: authorities}))
	} else if strings.EqualFold(os.Getenv("ESBNODE_TLS"), "true") {
		options = append(options, WithTLS(nil))
	}
	serving, ctx := errgroup.WithContext(ctx)
	for address := range strings.SplitSeq(cmp.Or(os.Getenv("ESBNODE_SERVER"), "127.0.0.1:9090"), ",") {
		serving.Go(func() error {
			c, err := Dial(strings.TrimSpace(address), options...)
			if err != nil {
				return err
			}
			defer c.Close()
			// A node that started the plugin starts it again, and may itself be gone for good.
			if os.Getenv("ESBNODE_SUPERVISED") != "" {
				return c.session(ctx, p)
			}
			return c.Serve(ctx, p)
		})
	}
	return serving.Wait()
}

// Serve offers the plugin to the node, and connects again whenever it has to. When ctx ends it
// finishes the exchanges that it has, and returns nil. It fails only if the node refuses it.
func (c *Client) Serve(ctx context.Context, p Plugin) error {
	for complained := ""; ; {
		err := c.session(ctx, p)
		switch status.Code(err) {
		case codes.Unauthenticated, codes.PermissionDenied, codes.FailedPrecondition, codes.InvalidArgument, codes.Unimplemented:
			return errors.New("the node refused it: " + status.Convert(err).Message())
		}
		if err != nil && err.Error() != complained && ctx.Err() == nil {
			complained = err.Error()
			slog.Warn("the plugin has no connection, and goes on trying", "plugin", p.Name, "error", err)
		}
		select {
		case <-time.After(reconnectPause):
		case <-ctx.Done():
			return nil
		}
	}
}
