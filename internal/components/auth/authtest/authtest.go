// Package authtest is an identity provider for tests.
package authtest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
)

// What the provider's tokens are for, and its one OAuth2 client.
const (
	Audience     = "shop"
	ClientID     = "bus"
	ClientSecret = "cl1ent/s3cret"
)

// Provider serves OpenID Connect discovery, /keys and /token on loopback.
type Provider struct {
	URL string
	// Fetches counts the requests for keys, and Issued the access tokens given out.
	Fetches, Issued atomic.Int64
	// Form is that of the latest token request.
	Form atomic.Pointer[url.Values]

	key     atomic.Pointer[jose.JSONWebKey]
	instead atomic.Pointer[http.HandlerFunc]
}

// Start returns a provider that serves until the test ends.
func Start(t testing.TB) *Provider {
	p := &Provider{}
	p.Rotate()
	mux := http.NewServeMux()
	mux.HandleFunc("GET /.well-known/openid-configuration", func(w http.ResponseWriter, _ *http.Request) {
		answer(w, http.StatusOK, map[string]any{"issuer": p.URL, "jwks_uri": p.URL + "/keys"})
	})
	mux.HandleFunc("GET /keys", func(w http.ResponseWriter, _ *http.Request) {
		p.Fetches.Add(1)
		answer(w, http.StatusOK, map[string]any{"keys": []any{map[string]string{"kty": "of-the-future"}, p.key.Load().Public()}})
	})
	mux.HandleFunc("POST /token", p.issue)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_ = r.ParseForm() // only once the body is read does the server see a client hang up
		if instead := p.instead.Load(); instead != nil && *instead != nil {
			(*instead)(w, r)
			return
		}
		mux.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	p.URL = server.URL
	return p
}

func (p *Provider) issue(w http.ResponseWriter, r *http.Request) {
	p.Form.Store(&r.PostForm)
	if id, secret, _ := r.BasicAuth(); id != ClientID || secret != url.QueryEscape(ClientSecret) {
		// A careless provider quotes what it was sent.
		answer(w, http.StatusUnauthorized, map[string]any{"error": "invalid_client", "error_description": r.PostForm.Encode()})
		return
	}
	answer(w, http.StatusOK, map[string]any{"access_token": fmt.Sprint("access-", p.Issued.Add(1)), "token_type": "bearer", "expires_in": 3600})
}

func answer(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body)
}

// Instead has a handler answer every request. Nil ends that.
func (p *Provider) Instead(handler http.HandlerFunc) { p.instead.Store(&handler) }

// Down is a handler for [Provider.Instead].
func Down(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) }

// Silent is a handler for [Provider.Instead] that never answers.
func Silent(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }

// Rotate replaces the signing key.
func (p *Provider) Rotate() {
	p.key.Store(&jose.JSONWebKey{Key: must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)), KeyID: rand.Text(), Use: "sig"})
}

// Key returns the signing key.
func (p *Provider) Key() jose.JSONWebKey { return *p.key.Load() }

// JWT returns a good token for the subject, but for any changes to its claims. A nil removes a claim.
func (p *Provider) JWT(subject string, changes map[string]any) string {
	return Sign(jose.ES256, p.Key(), p.Claims(subject, changes))
}

// Claims returns those of [Provider.JWT].
func (p *Provider) Claims(subject string, changes map[string]any) map[string]any {
	claims := map[string]any{"iss": p.URL, "aud": Audience, "sub": subject, "exp": time.Now().Add(time.Hour).Unix()}
	maps.Copy(claims, changes)
	maps.DeleteFunc(claims, func(_ string, value any) bool { return value == nil })
	return claims
}

// Sign returns a JWT.
func Sign(algorithm jose.SignatureAlgorithm, key jose.JSONWebKey, claims map[string]any) string {
	signer := must(jose.NewSigner(jose.SigningKey{Algorithm: algorithm, Key: key}, nil))
	return must(must(signer.Sign(must(json.Marshal(claims)))).CompactSerialize())
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
