package auth

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/esbnode/esbnode/internal/components/clienttls"
	"github.com/esbnode/esbnode/pkg/components"
	"github.com/esbnode/esbnode/pkg/nmr"
)

// unstatedLife is how long a token is used whose provider does not say.
const unstatedLife = time.Hour

var (
	// visibleASCII is what both a header and metadata can carry.
	visibleASCII = regexp.MustCompile(`^[!-~]+$`)
	// errorCode is the form of RFC 6749's codes. Other text from a provider might quote the secret.
	errorCode = regexp.MustCompile(`^[a-z]+(_[a-z]+){1,3}$`)
)

// OAuth2 is a service's way to a token: the client credentials grant.
type OAuth2 struct {
	TokenURL     string             `json:"tokenUrl" required:"true" refs:"config" doc:"The URL of the provider's token endpoint."`
	ClientID     string             `json:"clientId" required:"true" refs:"config,secret" doc:"The client's id."`
	ClientSecret string             `json:"clientSecret" required:"true" refs:"secret" doc:"The client's secret. Write it as a secret reference, since an assembly is stored as it is written."`
	Scopes       []string           `json:"scopes" doc:"The scopes to ask for."`
	Params       map[string]string  `json:"params" refs:"config" doc:"Further parameters of the token request, such as audience or resource."`
	TLS          clienttls.Settings `json:"tls" doc:"Certificates for reaching the token endpoint. Left out, the system's authorities are trusted."`
}

// Check reports under /oauth2, and leaves to deployment whatever depends on a reference. Nil settings are sound.
func (s *OAuth2) Check(report *components.Report) {
	if s != nil {
		c := checker{report, "/oauth2", true}
		s.check(c)
		c.at("clientSecret").secret("secret", s.ClientSecret)
	}
}

func (s *OAuth2) check(c checker) {
	c.at("tokenUrl").url(s.TokenURL)
	c.at("clientId").text(s.ClientID)
	c.at("scopes").scopes(s.Scopes)
	for _, name := range []string{"client_id", "client_secret", "grant_type", "scope"} {
		if _, given := s.Params[name]; given {
			c.at("params").at(name).problem("%s follows from the other settings, and cannot be given here", name)
		}
	}
	c.tls(s.TLS)
}

// Token is an access token. A nil one stands for a service that needs none.
type Token struct {
	text            string
	renewAt, usedBy time.Time
	dropped         atomic.Bool
}

// Client gets a service's tokens. A nil Client has only nil tokens.
type Client struct {
	*tokenFetcher
	release func()
}

type tokenFetcher = fetcher[*Token]

// Client does no I/O, and returns nil for nil settings. The client is to be closed.
func (p *Providers) Client(s *OAuth2, log *slog.Logger) (*Client, error) {
	if s == nil {
		return nil, nil
	}
	if err := checkResolved("oauth2", s.check); err != nil {
		return nil, err
	}
	key, _ := json.Marshal(s) // it holds only text
	tokens, release, err := p.clients.Acquire(string(key), func() (*tokenFetcher, error) {
		return newFetcher(s.TLS, s.fetch(), log, "cannot get an OAuth2 token")
	}, (*tokenFetcher).close)
	if err != nil {
		return nil, fmt.Errorf("oauth2: %w", err)
	}
	return &Client{tokens, release}, nil
}

// Close lets go of the client's token. It may be repeated.
func (c *Client) Close() {
	if c != nil {
		c.release()
	}
}

// Token waits for one only if it has none left. Its failure is that of a backend that cannot be reached.
func (c *Client) Token(ctx context.Context) (*Token, error) {
	if c == nil {
		return nil, nil
	}
	known := c.latest()
	if t, now := known.value, time.Now(); t != nil && !t.dropped.Load() && now.Before(t.usedBy) {
		if now.After(t.renewAt) {
			c.refresh(known)
		}
		return t, nil
	}
	switch known = c.await(ctx, known); {
	case known.err == nil:
		return known.value, nil
	case errors.Is(ctx.Err(), context.Canceled):
		return nil, ctx.Err()
	}
	return nil, nmr.Errorf(nmr.CodeUnavailable, "cannot get an OAuth2 token: %v", known.err)
}

func (s *OAuth2) fetch() func(context.Context, *http.Client) (*Token, error) {
	// The one config remembers whether the provider wants the secret in a header or in the form.
	config := &clientcredentials.Config{
		TokenURL: s.TokenURL, ClientID: strings.TrimSpace(s.ClientID), ClientSecret: strings.TrimSpace(s.ClientSecret),
		Scopes: s.Scopes, EndpointParams: url.Values{},
	}
	for name, value := range s.Params {
		config.EndpointParams.Set(name, value)
	}
	return func(ctx context.Context, client *http.Client) (*Token, error) {
		asked := time.Now()
		got, err := config.Token(context.WithValue(ctx, oauth2.HTTPClient, client))
		if err != nil {
			return nil, tokenFailure(err)
		}
		if !strings.EqualFold(got.Type(), "Bearer") || !visibleASCII.MatchString(got.AccessToken) {
			return nil, errors.New("what the token endpoint gave is not a bearer token")
		}
		life := unstatedLife
		if !got.Expiry.IsZero() {
			life = time.Until(got.Expiry)
		}
		// A token must still be good when it reaches the backend.
		return &Token{text: got.AccessToken, renewAt: asked.Add(life / 4 * 3), usedBy: asked.Add(life - min(life/10, 10*time.Second))}, nil
	}
}

// tokenFailure leaves out all that the endpoint wrote but its code.
func tokenFailure(err error) error {
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		if errorCode.MatchString(refusal.ErrorCode) {
			return fmt.Errorf("the token endpoint answered %d, %s", refusal.Response.StatusCode, refusal.ErrorCode)
		}
		return fmt.Errorf("the token endpoint answered %d", refusal.Response.StatusCode)
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return errTooSlow
	}
	if request, ok := errors.AsType[*url.Error](err); ok {
		return request.Err
	}
	return errors.New("the token endpoint's answer holds no token")
}

// Authorization returns the value of that header.
func (t *Token) Authorization() string { return "Bearer " + t.text }

// Drop is for a token that the backend has refused. The next request gets a new one.
func (t *Token) Drop() {
	if t != nil {
		t.dropped.Store(true)
	}
}

// Hide returns err without the token, which a backend may quote when it refuses a request.
func (t *Token) Hide(err error) error {
	if t == nil || err == nil {
		return err
	}
	failure := nmr.AsFailure(err)
	failure.Message = strings.ReplaceAll(failure.Message, t.text, "[token]")
	if t.isIn(failure.Detail) {
		failure.Detail = nil
	}
	if reply := failure.Reply; reply != nil && t.isIn(reply.Body, fmt.Append(nil, reply.Headers)) {
		failure.Reply = nil
	}
	return failure
}

// isIn also sees through the escaped slashes of some JSON encoders.
func (t *Token) isIn(texts ...[]byte) bool {
	return bytes.Contains(bytes.ReplaceAll(bytes.Join(texts, nil), []byte(`\/`), []byte("/")), []byte(t.text))
}
