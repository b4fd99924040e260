package auth

import (
	"context"
	"crypto/x509"
	"slices"

	"github.com/esbnode/esbnode/internal/components/clienttls"
)

// certificateChallenge is there because a 401 must have one. HTTP has no scheme for this.
const certificateChallenge = "ClientCertificate"

// guard checks the chain itself. The handshake has shown only that the caller holds
// the certificate's key, since each inbound of a listener has its own authorities.
func (s *ClientCert) guard() (*Guard, error) {
	roots, err := clienttls.Authorities(s.CA)
	if err != nil {
		return nil, err
	}
	return &Guard{admit: func(_ context.Context, r Request) (string, *Refusal) {
		switch {
		case r.TLS == nil:
			return "", refuse(CodeUnauthenticated, certificateChallenge, "this needs a client certificate, and the node's listener does not speak TLS")
		case len(r.TLS.PeerCertificates) == 0:
			return "", refuse(CodeUnauthenticated, certificateChallenge, "this needs a client certificate, and none was presented")
		}
		leaf := r.TLS.PeerCertificates[0]
		options := x509.VerifyOptions{Roots: roots, Intermediates: x509.NewCertPool(), KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}}
		for _, intermediate := range r.TLS.PeerCertificates[1:] {
			options.Intermediates.AddCert(intermediate)
		}
		if _, err := leaf.Verify(options); err != nil {
			return "", refuse(CodeUnauthenticated, certificateChallenge, "the client certificate is not trusted: %.200v", err)
		}
		names := namesOf(leaf)
		for _, name := range names {
			if s.Subjects == nil || slices.Contains(s.Subjects, name) {
				return name, nil
			}
		}
		return "", refuse(CodeForbidden, "", "the client certificate has no name that is admitted here: it has %.100q", names[:min(len(names), 4)])
	}}, nil
}

// namesOf returns a certificate's names, the one that best serves as a principal first.
func namesOf(c *x509.Certificate) (names []string) {
	for _, uri := range c.URIs {
		names = append(names, uri.String())
	}
	names = slices.Concat(names, []string{c.Subject.CommonName}, c.DNSNames, c.EmailAddresses)
	return slices.DeleteFunc(names, func(name string) bool { return name == "" })
}
