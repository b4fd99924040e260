package httpbinding

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/esbnode/esbnode/internal/components/clienttls"
	"github.com/esbnode/esbnode/internal/components/shared"
	"github.com/esbnode/esbnode/pkg/nmr"
)

const (
	connectTimeout = 10 * time.Second
	// idleTimeout is below the five seconds after which many servers hang up. A
	// request that met such a close could not safely be repeated.
	idleTimeout       = 4 * time.Second
	maxIdle           = 1024
	maxIdlePerBackend = 512
)

// transports lets the services with the same TLS settings share connections,
// which thereby also outlive an update.
type transports struct {
	shared shared.Map[clienttls.Settings, *http.Transport]
}

func (ts *transports) acquire(settings clienttls.Settings) (transport *http.Transport, release func(), err error) {
	return ts.shared.Acquire(settings, func() (*http.Transport, error) {
		config, err := settings.Config()
		if err != nil {
			return nil, fmt.Errorf("tls: %w", err)
		}
		return newTransport(config), nil
	}, (*http.Transport).CloseIdleConnections)
}

// newTransport speaks only HTTP/1.1: the HTTP/2 client repeats some requests in
// a loop of its own, where proxyUnlessSent cannot stop it.
func newTransport(config *tls.Config) *http.Transport {
	var protocols http.Protocols
	protocols.SetHTTP1(true)
	return &http.Transport{
		Protocols:              &protocols,
		Proxy:                  proxyUnlessSent,
		DialContext:            (&net.Dialer{Timeout: connectTimeout}).DialContext,
		TLSClientConfig:        config,
		TLSHandshakeTimeout:    connectTimeout,
		DisableCompression:     true,
		MaxIdleConns:           maxIdle,
		MaxIdleConnsPerHost:    maxIdlePerBackend,
		IdleConnTimeout:        idleTimeout,
		MaxResponseHeaderBytes: nmr.MaxMetadataBytes,
	}
}

var errWouldRepeat = errors.New("the backend closed it without answering")

// proxyUnlessSent is asked before each try at a request. When a reused connection
// breaks, the transport would repeat a GET or anything with an Idempotency-Key,
// and it has no setting against that. Only the bus may decide to repeat.
func proxyUnlessSent(r *http.Request) (*url.URL, error) {
	a := r.Context().(*attempt)
	a.accepted = true
	if a.sent.Load() {
		return nil, errWouldRepeat
	}
	return http.ProxyFromEnvironment(r)
}

// attempt is a request's context, and records how far the request got.
type attempt struct {
	context.Context
	parent context.Context
	trace  httptrace.ClientTrace
	// accepted means that the transport found the request well-formed.
	accepted bool
	sent     atomic.Bool
}

func newAttempt(ctx context.Context) *attempt {
	a := &attempt{parent: ctx}
	a.trace.WroteHeaders = func() { a.sent.Store(true) }
	a.Context = httptrace.WithClientTrace(ctx, &a.trace)
	return a
}

// AfterFunc spares the transport a goroutine for each request.
func (a *attempt) AfterFunc(f func()) (stop func() bool) {
	if direct, ok := a.parent.(interface{ AfterFunc(func()) func() bool }); ok {
		return direct.AfterFunc(f)
	}
	return context.AfterFunc(a.parent, f)
}

// failure says what err means for the message.
func (a *attempt) failure(err error) error {
	if ended := a.Err(); errors.Is(ended, context.DeadlineExceeded) && !a.sent.Load() {
		return nmr.Errorf(nmr.CodeUnavailable, "cannot connect to the backend in time")
	} else if ended != nil {
		return ended
	}
	if untrusted, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return nmr.Errorf(nmr.CodeUnavailable, "the backend's certificate is not trusted: %v", untrusted.Err)
	}
	switch {
	case !a.accepted:
		return nmr.Faultf(nmr.CodeInvalid, "the message cannot be sent over HTTP: %v", err)
	case refusesCertificate(err):
		return nmr.Errorf(nmr.CodeUnavailable, "the backend wants a client certificate that it trusts: %v", cause(err))
	case !a.sent.Load():
		return nmr.Errorf(nmr.CodeUnavailable, "cannot connect to the backend: %v", cause(err))
	}
	return nmr.Errorf(nmr.CodeOutcomeUnknown, "the connection broke after the request was sent: %v", cause(err))
}

// refusesCertificate recognises the backend's alert, which TLS 1.3 delivers only
// after the client has finished its handshake and written the request.
func refusesCertificate(err error) bool {
	alert, ok := errors.AsType[*net.OpError](err)
	return ok && alert.Op == "remote error" && strings.Contains(alert.Err.Error(), "certificate")
}

// cause leaves out the backend's address, which may have come from a secret.
func cause(err error) string {
	if lookup, ok := errors.AsType[*net.DNSError](err); ok {
		return "looking up its host: " + lookup.Err
	}
	if op, ok := errors.AsType[*net.OpError](err); ok {
		if op.Op == "proxyconnect" {
			return "the proxy: " + cause(op.Err)
		}
		return cause(op.Err)
	}
	return err.Error()
}
