package auth

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/esbnode/esbnode/internal/secure/securetest"
	"github.com/esbnode/esbnode/pkg/components"
)

func TestAPIKeys(t *testing.T) {
	r := &rig{t: t}
	keys := object{"shop": "old\r\n# the next one\r\n new \r\n", "till": "other"}
	usual, inBearer := r.guard(object{"apiKey": object{"keys": keys}}), r.guard(object{"apiKey": object{"keys": keys, "header": "authorization"}})
	const missing, unknown = "unauthenticated: this needs an API key", "unauthenticated: the API key is not known"
	for header, want := range map[string]string{
		"X-Api-Key: old": "as shop", "x-api-key: new": "as shop", "X-Api-Key: other": "as till",
		"X-Api-Key: ne": unknown, "X-Api-Key: # the next one": unknown, "X-Api-Key: ": missing, "Authorization: Bearer old": missing,
	} {
		expect(t, header, outcome(t, usual, sending(header)), want)
	}
	expect(t, "two keys", outcome(t, usual, sending("X-Api-Key: old", "X-Api-Key: other")), missing)
	expect(t, "as a bearer token", outcome(t, inBearer, bearer("old")), "as shop")
	expect(t, "in another scheme", outcome(t, inBearer, sending("Authorization: Basic old")), missing)
}

func presenting(id *securetest.Identity) Request {
	state := &tls.ConnectionState{}
	for _, data := range id.Certificate.Certificate {
		state.PeerCertificates = append(state.PeerCertificates, must(x509.ParseCertificate(data)))
	}
	return Request{TLS: state}
}

func TestClientCertificates(t *testing.T) {
	r, root := &rig{t: t}, securetest.Authority()
	anyone := r.guard(object{"clientCert": object{"ca": root.CertPEM}})
	listed := r.guard(object{"clientCert": object{"ca": root.CertPEM, "subjects": []string{"till", "till.shop.example"}}})
	const untrusted = "unauthenticated: the client certificate is not trusted"
	for name, c := range map[string]struct {
		request        Request
		anyone, listed string
	}{
		"a listed name":   {presenting(root.Issue("till")), "as till", "as till"},
		"another name":    {presenting(root.Issue("kiosk")), "as kiosk", "forbidden"},
		"no name":         {presenting(root.Issue("")), "forbidden", "forbidden"},
		"an intermediate": {presenting(root.Issue("branch", securetest.AsAuthority).Issue("till")), "as till", "as till"},
		"several names": {presenting(root.Issue("kiosk", func(c *x509.Certificate) {
			c.URIs, c.DNSNames = []*url.URL{must(url.Parse("spiffe://shop/till"))}, []string{"till.shop.example"}
		})), "as spiffe://shop/till", "as till.shop.example"},
		"another authority":  {presenting(securetest.Authority().Issue("till")), untrusted, untrusted},
		"signed by a caller": {presenting(root.Issue("kiosk").Issue("till")), untrusted, untrusted},
		"expired":            {presenting(root.Issue("till", func(c *x509.Certificate) { c.NotAfter = time.Now().Add(-time.Minute) })), untrusted, untrusted},
		"for servers only": {presenting(root.Issue("till", func(c *x509.Certificate) {
			c.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}
		})), untrusted, untrusted},
		"none":       {Request{TLS: &tls.ConnectionState{}}, "unauthenticated: this needs a client certificate, and none", "unauthenticated"},
		"plain text": {Request{}, "unauthenticated: this needs a client certificate, and the node's listener", "unauthenticated"},
	} {
		expect(t, name, outcome(t, anyone, c.request), c.anyone)
		expect(t, name+", with subjects", outcome(t, listed, c.request), c.listed)
	}
}

func TestMistakesNameTheirPlace(t *testing.T) {
	key, issuer := object{"a": "${secret:a}"}, "https://login.example"
	for want, settings := range map[string]object{
		"/auth auth takes exactly one":           {},
		"/auth auth takes exactly one of":        {"apiKey": object{"keys": key}, "clientCert": object{"ca": "${config:ca}"}},
		"/auth/apiKey/keys name at least one":    {"apiKey": object{"keys": object{}}},
		"/auth/apiKey/keys/a write the key as":   {"apiKey": object{"keys": object{"a": "hunter2"}}},
		"/auth/apiKey/keys/b write the key as":   {"apiKey": object{"keys": object{"b": "$${secret:b}"}}},
		`/auth/apiKey/header "X Key" is not`:     {"apiKey": object{"keys": key, "header": "X Key"}},
		"/auth/apiKey/header Esb-Key means":      {"apiKey": object{"keys": key, "header": "Esb-Key"}},
		"/auth/jwt give an issuer":               {"jwt": object{"audience": "a"}},
		"/auth/jwt/issuer this must be an https": {"jwt": object{"audience": "a", "issuer": "login.example"}},
		"/auth/jwt/audience this cannot be":      {"jwt": object{"audience": "", "issuer": issuer}},
		`/auth/jwt/scopes/0 "a b" is not`:        {"jwt": object{"audience": "a", "issuer": issuer, "scopes": []string{"a b"}}},
		"/auth/jwt/tls ca holds no PEM":          {"jwt": object{"audience": "a", "issuer": issuer, "tls": object{"ca": "ca.pem"}}},
		"/auth/clientCert/ca ca holds no PEM":    {"clientCert": object{"ca": "ca.pem"}},
		"/auth/clientCert/subjects the list is":  {"clientCert": object{"ca": "${config:ca}", "subjects": []string{}}},
	} {
		var report components.Report
		if decode[Settings](settings).Check(&report); len(report.Problems) != 1 {
			t.Errorf("got %v, want only %q", report.Problems, want)
			continue
		}
		expect(t, "the problem", report.Problems[0].Path+" "+report.Problems[0].Text, want)
	}
}

// A file that is empty for a moment must never turn a check off.
func TestWhatAReferenceGaveIsCheckedToo(t *testing.T) {
	const keys = "https://login.example/keys"
	ca := securetest.Authority().CertPEM
	for want, settings := range map[string]object{
		"auth.jwt.issuer: this cannot be empty":      {"jwt": object{"audience": "a", "issuer": "", "jwksUrl": keys}},
		"auth.jwt.audience: this cannot be empty":    {"jwt": object{"audience": "", "jwksUrl": keys}},
		"auth.jwt.claims.team: this cannot be empty": {"jwt": object{"audience": "a", "jwksUrl": keys, "claims": object{"team": ""}}},
		"auth.clientCert.ca: ca ends in the middle":  {"clientCert": object{"ca": ca + ca[:100]}},
		"auth: the secret of a has no token":         {"apiKey": object{"keys": object{"a": "# hunter2"}}},
		"auth: the secret of a:1: write one":         {"apiKey": object{"keys": object{"a": "hunter2 hunter3"}}},
		"auth: a and b have the same key":            {"apiKey": object{"keys": object{"a": "hunter2", "b": "hunter2"}}},
	} {
		_, err := new(Providers).Guard(decode[Settings](settings), nil)
		if expect(t, "the error", fmt.Sprint(err), want); strings.Contains(fmt.Sprint(err), "hunter") {
			t.Errorf("%q quotes a key", err)
		}
	}
}
