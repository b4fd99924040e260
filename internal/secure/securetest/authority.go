package securetest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"time"
)

// Identity is a certificate, followed by any intermediates, and its key.
type Identity struct {
	tls.Certificate
	// CertPEM and KeyPEM are what files would hold.
	CertPEM, KeyPEM string
}

// Authority returns a new root.
func Authority() *Identity { return (*Identity)(nil).Issue("root", AsAuthority) }

// AsAuthority is a change for [Identity.Issue].
func AsAuthority(c *x509.Certificate) { c.IsCA, c.BasicConstraintsValid = true, true }

// Issue signs a certificate for a client, or a server at 127.0.0.1, but for any changes to it.
func (signer *Identity) Issue(commonName string, changes ...func(*x509.Certificate)) *Identity {
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: commonName}, NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
	}
	for _, change := range changes {
		change(template)
	}
	parent, parentKey, chain := template, any(key), ""
	if signer != nil {
		parent, parentKey = signer.Leaf, signer.PrivateKey
		if parent.CheckSignatureFrom(parent) != nil {
			chain = signer.CertPEM
		}
	}
	signed := must(x509.CreateCertificate(rand.Reader, template, parent, key.Public(), parentKey))
	id := &Identity{
		CertPEM: string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed})) + chain,
		KeyPEM:  string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(key))})),
	}
	id.Certificate = must(tls.X509KeyPair([]byte(id.CertPEM), []byte(id.KeyPEM)))
	return id
}

// Client returns the settings of a client that trusts this authority, and presents a certificate unless that is nil.
func (signer *Identity) Client(presenting *Identity) *tls.Config {
	config := &tls.Config{RootCAs: x509.NewCertPool()}
	config.RootCAs.AddCert(signer.Leaf)
	if presenting != nil {
		config.Certificates = []tls.Certificate{presenting.Certificate}
	}
	return config
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
