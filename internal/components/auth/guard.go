// Package auth holds the settings by which a binding's inbounds learn who calls
// them, and by which its services get tokens for their backends.
package auth

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"maps"
	"strings"

	"github.com/esbnode/esbnode/internal/reserved"
	"github.com/esbnode/esbnode/pkg/nmr"
)

// The codes of a [Refusal], beside [nmr.CodeUnavailable] for a provider that is away.
const (
	// CodeUnauthenticated means that the credential is missing or not valid.
	CodeUnauthenticated = "unauthenticated"
	// CodeForbidden means that the caller is known, and may not do this.
	CodeForbidden = "forbidden"
)

const authorization = "Authorization"

// Request is what a binding knows of a caller before it reads the body.
type Request struct {
	// Header returns the values of a name, whatever its case.
	Header func(name string) []string
	// TLS is nil on a connection in plain text.
	TLS *tls.ConnectionState
}

// Refusal turns a caller away. It never quotes a credential.
type Refusal struct {
	Failure *nmr.Failure
	// Challenge is for WWW-Authenticate, and may be empty unless the code is CodeUnauthenticated.
	Challenge string
}

func refuse(code, challenge, format string, args ...any) *Refusal {
	return &Refusal{nmr.Errorf(code, format, args...), challenge}
}

// Guard decides who may use an inbound. A nil Guard admits everyone, with no principal.
type Guard struct {
	admit func(context.Context, Request) (principal string, refusal *Refusal)
	// header carries the credential. It is empty for a certificate.
	header  string
	release func()
}

// Guard does no I/O, and returns nil for nil settings. The guard is to be closed.
func (p *Providers) Guard(s *Settings, log *slog.Logger) (*Guard, error) {
	if s == nil {
		return nil, nil
	}
	if err := checkResolved("auth", s.check); err != nil {
		return nil, err
	}
	var guard *Guard
	var err error
	switch {
	case s.APIKey != nil:
		guard, err = s.APIKey.guard()
	case s.JWT != nil:
		guard, err = s.JWT.guard(p, log)
	default:
		guard, err = s.ClientCert.guard()
	}
	if err != nil {
		return nil, fmt.Errorf("auth: %w", err)
	}
	return guard, nil
}

// Admit returns who the caller is.
func (g *Guard) Admit(ctx context.Context, r Request) (principal string, refusal *Refusal) {
	if g == nil {
		return "", nil
	}
	return g.admit(ctx, r)
}

// Stamp puts the principal in the place of the credential, in a message whose maps are the binding's own.
func (g *Guard) Stamp(m *nmr.Message, principal string) {
	if g != nil {
		m.Properties[reserved.Principal] = nmr.String(principal)
		maps.DeleteFunc(m.Headers, func(name string, _ []string) bool { return strings.EqualFold(name, g.header) })
	}
}

// WantsCertificate reports whether the listener must ask callers for one.
func (g *Guard) WantsCertificate() bool { return g != nil && g.header == "" }

// Health says why nobody can be admitted on a listener, whose TLS the flag turns on.
func (g *Guard) Health(plainText bool, flag string) error {
	if plainText && g.WantsCertificate() {
		return fmt.Errorf("auth.clientCert needs a listener with TLS, and this node has no %s", flag)
	}
	return nil
}

// Close lets go of the guard's provider. It may be repeated.
func (g *Guard) Close() {
	if g != nil && g.release != nil {
		g.release()
	}
}

// credential returns "" unless the header came exactly once.
func credential(r Request, header string) string {
	values := r.Header(header)
	if len(values) != 1 {
		return ""
	}
	if !strings.EqualFold(header, authorization) {
		return values[0]
	}
	if scheme, token, _ := strings.Cut(values[0], " "); strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(token)
	}
	return ""
}
