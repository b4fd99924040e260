package auth

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/esbnode/esbnode/internal/components/auth/authtest"
	"github.com/esbnode/esbnode/pkg/components"
	"github.com/esbnode/esbnode/pkg/nmr"
)

func (r *rig) client(p *authtest.Provider, secret string) *Client {
	c := must(r.Client(&OAuth2{
		TokenURL: p.URL + "/token", ClientID: authtest.ClientID, ClientSecret: secret,
		Scopes: []string{"read", "write"}, Params: map[string]string{"audience": "ledger"},
	}, slog.New(slog.NewTextHandler(r, nil))))
	r.t.Cleanup(c.Close)
	return c
}

func tokenOf(ctx context.Context, c *Client) string {
	token, err := c.Token(ctx)
	if err != nil {
		return err.Error()
	}
	return token.Authorization()
}

func TestATokenIsSharedUntilItIsDroppedOrOld(t *testing.T) {
	r, p := &rig{t: t}, authtest.Start(t)
	var callers sync.WaitGroup
	for range 20 {
		c := r.client(p, authtest.ClientSecret)
		callers.Go(func() { expect(t, "at first", tokenOf(t.Context(), c), "Bearer access-1") })
	}
	callers.Wait()
	expect(t, "the request", p.Form.Load().Encode(), "audience=ledger&grant_type=client_credentials&scope=read+write")

	c := r.client(p, authtest.ClientSecret)
	first := must(c.Token(t.Context()))
	if renew, use := time.Until(first.renewAt), time.Until(first.usedBy); renew < 40*time.Minute || renew > use || use >= time.Hour {
		t.Errorf("a token of an hour is renewed in %s, and used for %s", renew, use)
	}
	first.Drop()
	expect(t, "after a refusal", tokenOf(t.Context(), c), "Bearer access-2")
	first.Drop()
	expect(t, "after a late refusal of the first", tokenOf(t.Context(), c), "Bearer access-2")

	c.latest().value.renewAt = time.Now()
	expect(t, "while it is renewed", tokenOf(t.Context(), c), "Bearer access-2")
	await(t, "the renewal", func() bool { return tokenOf(t.Context(), c) == "Bearer access-3" })
	c.latest().value.usedBy = time.Now()
	expect(t, "once it has run out", tokenOf(t.Context(), c), "Bearer access-4")
}

func TestNoTokenIsAnOutageThatQuotesNoSecret(t *testing.T) {
	const secret, failure = "wrong-s3cret", "error unavailable: cannot get an OAuth2 token: "
	answering := func(body string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprint(w, body)
		}
	}
	for want, handler := range map[string]http.HandlerFunc{
		"the token endpoint answered 401, invalid_client": nil,
		"the token endpoint answered 502":                 authtest.Down,
		"the token endpoint answered 307":                 http.RedirectHandler("/elsewhere", http.StatusTemporaryRedirect).ServeHTTP,
		"the token endpoint answered 200":                 answering(`{"error": "` + secret + `"}`),
		"the token endpoint's answer holds no token":      answering(secret),
		"what the token endpoint gave is not a bearer":    answering(`{"access_token": "a\r\nX-More: b"}`),
	} {
		r, p := &rig{t: t}, authtest.Start(t)
		p.Instead(handler)
		got := tokenOf(t.Context(), r.client(p, secret))
		if expect(t, "the failure", got, failure+want); strings.Contains(got+r.log(), secret) {
			t.Errorf("the secret is in %q or in %q", got, r.log())
		}
	}

	p := authtest.Start(t)
	p.Instead(authtest.Silent)
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	expect(t, "at the deadline", tokenOf(ctx, (&rig{t: t}).client(p, secret)), failure+"no answer in time")
}

func TestAFailureLosesTheToken(t *testing.T) {
	token := &Token{text: "to/ken"}
	hidden := nmr.AsFailure(token.Hide(&nmr.Failure{
		Message: "no to/ken", Detail: []byte(`"to\/ken"`), Reply: &nmr.Message{Headers: map[string][]string{"Echo": {"Bearer to/ken"}}},
	}))
	if hidden.Message != "no [token]" || hidden.Detail != nil || hidden.Reply != nil {
		t.Errorf("got %#v", hidden)
	}
	if kept := nmr.AsFailure(token.Hide(&nmr.Failure{Detail: []byte(`1`), Reply: &nmr.Message{}})); kept.Detail == nil || kept.Reply == nil {
		t.Errorf("a failure without the token became %#v", kept)
	}
}

func TestAClientSecretCannotBeWrittenOut(t *testing.T) {
	for secret, want := range map[string]string{"${secret:client}": "[]", "hunter2": "[{/oauth2/clientSecret write the secret as"} {
		var report components.Report
		(&OAuth2{TokenURL: "https://login.example/token", ClientID: "bus", ClientSecret: secret}).Check(&report)
		expect(t, secret, fmt.Sprint(report.Problems), want)
	}
}
