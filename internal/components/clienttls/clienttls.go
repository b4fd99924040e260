// Package clienttls is the tls setting of the services that connect to a backend.
package clienttls

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"strings"

	"github.com/esbnode/esbnode/internal/secure"
	"github.com/esbnode/esbnode/pkg/components"
)

// Settings can be compared, so that services with the same ones may share connections.
type Settings struct {
	CA         string `json:"ca" refs:"config,secret" doc:"PEM certificates to trust for this backend, in place of the system's."`
	Cert       string `json:"cert" refs:"config,secret" doc:"The PEM client certificate to present, followed by any intermediates. It needs key."`
	Key        string `json:"key" refs:"config,secret" doc:"The PEM private key of cert. Write it as a secret reference, since an assembly is stored as it is written."`
	ServerName string `json:"serverName" refs:"config" doc:"The name that the backend's certificate must have, if it is not the host that is dialled."`
}

// Check reports under /tls, and leaves to deployment whatever depends on a reference.
func (s Settings) Check(report *components.Report) {
	if (s.Cert == "") != (s.Key == "") {
		report.Problem("/tls", "cert and key go together: give both or neither")
	} else if !strings.Contains(s.CA+s.Cert+s.Key, "${") {
		if _, err := s.Config(); err != nil {
			report.Problem("/tls", "%v", err)
		}
	}
}

// Config reads the certificates.
func (s Settings) Config() (*tls.Config, error) {
	config := &tls.Config{ServerName: s.ServerName, ClientSessionCache: tls.NewLRUClientSessionCache(0)}
	if s.CA != "" {
		var err error
		if config.RootCAs, err = Authorities(s.CA); err != nil {
			return nil, err
		}
	}
	if s.Cert != "" || s.Key != "" {
		if secure.CutShort(s.Cert) {
			return nil, errors.New("cert ends in the middle of a certificate")
		}
		pair, err := tls.X509KeyPair([]byte(s.Cert), []byte(s.Key))
		if err != nil {
			return nil, fmt.Errorf("cert and key are not a PEM certificate and its key: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

// Authorities reads the text of a ca setting.
func Authorities(ca string) (*x509.CertPool, error) {
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM([]byte(ca)) {
		return nil, errors.New("ca holds no PEM certificate: give the text, not a file's name")
	}
	if secure.CutShort(ca) {
		return nil, errors.New("ca ends in the middle of a certificate")
	}
	return pool, nil
}
