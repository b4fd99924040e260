package secure

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"log/slog"
	"strings"
)

// ServerTLS loads a listener's PEM certificate and key. With neither it returns nil, for plain text.
func ServerTLS(certFile, keyFile string) (*tls.Config, error) {
	certificates, err := loadPair(certFile, keyFile)
	if certificates == nil {
		return nil, err
	}
	return &tls.Config{Certificates: certificates, MinVersion: tls.VersionTLS12}, nil
}

// RotatingServerTLS is [ServerTLS] for a certificate that follows its files.
func RotatingServerTLS(certFile, keyFile string, log *slog.Logger) (*tls.Config, error) {
	current, err := Rotating(log, func() (*tls.Config, error) { return ServerTLS(certFile, keyFile) }, certFile, keyFile)
	if err != nil || current() == nil {
		return nil, err
	}
	config := current().Clone()
	config.Certificates = nil
	config.GetCertificate = func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return Presented(current()), nil }
	return config, nil
}

// Presented returns the certificate that a listener presents now, or nil for plain text.
func Presented(listener *tls.Config) *tls.Certificate {
	switch {
	case listener == nil:
		return nil
	case listener.GetCertificate != nil:
		certificate, _ := listener.GetCertificate(&tls.ClientHelloInfo{}) // ours cannot fail
		return certificate
	}
	return &listener.Certificates[0]
}

// CutShort reports whether PEM text ends within a block. Parsers would skip that one, and take the rest for all.
func CutShort(text string) bool {
	rest := []byte(text)
	for block := new(pem.Block); block != nil; {
		block, rest = pem.Decode(rest)
	}
	return strings.Contains(string(rest), "-----BEGIN")
}

// ClientTLS trusts the PEM certificates in caFile, or the system's if that is empty.
// A certificate and key, if given, are presented to the server.
func ClientTLS(caFile, certFile, keyFile string) (*tls.Config, error) {
	certificates, err := loadPair(certFile, keyFile)
	if err != nil {
		return nil, err
	}
	config := &tls.Config{Certificates: certificates, MinVersion: tls.VersionTLS12}
	if caFile == "" {
		return config, nil
	}
	authorities, err := readText(caFile)
	if err != nil {
		return nil, fmt.Errorf("cannot read the CA file: %w", err)
	}
	config.RootCAs = x509.NewCertPool()
	if !config.RootCAs.AppendCertsFromPEM([]byte(authorities)) {
		return nil, fmt.Errorf("the CA file %s has no PEM certificate in it", caFile)
	}
	if CutShort(authorities) {
		return nil, fmt.Errorf("the CA file %s ends in the middle of a certificate", caFile)
	}
	return config, nil
}

func loadPair(certFile, keyFile string) ([]tls.Certificate, error) {
	switch {
	case certFile == "" && keyFile == "":
		return nil, nil
	case certFile == "" || keyFile == "":
		return nil, errors.New("a certificate and its key go together: give both files")
	}
	cert, err := readText(certFile)
	if err != nil {
		return nil, fmt.Errorf("cannot read the certificate: %w", err)
	}
	if CutShort(cert) {
		return nil, fmt.Errorf("%s ends in the middle of a certificate", certFile)
	}
	key, err := readText(keyFile)
	if err != nil {
		return nil, fmt.Errorf("cannot read the key: %w", err)
	}
	pair, err := tls.X509KeyPair([]byte(cert), []byte(key))
	if err != nil {
		return nil, fmt.Errorf("cannot use the certificate %s with the key %s: %w", certFile, keyFile, err)
	}
	return []tls.Certificate{pair}, nil
}
