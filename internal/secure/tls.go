package secure

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
)

// ServerTLS loads a listener's PEM certificate and key. With neither it returns nil, for plain text.
func ServerTLS(certFile, keyFile string) (*tls.Config, error) {
	certificates, err := loadPair(certFile, keyFile)
	if certificates == nil {
		return nil, err
	}
	return &tls.Config{Certificates: certificates, MinVersion: tls.VersionTLS12}, nil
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
