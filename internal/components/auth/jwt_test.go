package auth

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"

	"github.com/esbnode/esbnode/internal/components/auth/authtest"
)

const (
	badSignature = "unauthenticated: the token is not signed by a key"
	away         = "unavailable: the token cannot be checked"
)

func (r *rig) trusting(p *authtest.Provider) (*Guard, *keySet) {
	g := r.guard(object{"jwt": object{"issuer": p.URL, "audience": authtest.Audience}})
	keys, release, _ := r.keySets.Acquire(keySource{issuer: p.URL}, nil, nil) // the guard holds it
	defer release()
	return g, keys
}

func TestWhichTokensAreValid(t *testing.T) {
	p, stranger := authtest.Start(t), authtest.Start(t)
	g, _ := (&rig{t: t}).trusting(p)
	claims, key, impostor := p.Claims("ann", nil), p.Key(), stranger.Key()
	impostor.KeyID = key.KeyID
	encode := base64.RawURLEncoding.EncodeToString
	const invalid, malformed = "unauthenticated: the token is not valid here: ", "unauthenticated: the token is not a JWT"
	for name, c := range map[string]struct{ token, want string }{
		"good":              {p.JWT("ann", nil), "as ann"},
		"several audiences": {p.JWT("ann", object{"aud": []string{"other", authtest.Audience}}), "as ann"},
		"no key id":         {authtest.Sign(jose.ES256, jose.JSONWebKey{Key: key.Key}, claims), "as ann"},
		"another audience":  {p.JWT("ann", object{"aud": "other"}), invalid + "expected audience"},
		"no audience":       {p.JWT("ann", object{"aud": nil}), invalid + "expected audience"},
		"another issuer":    {p.JWT("ann", object{"iss": stranger.URL}), invalid + "id token issued by a different"},
		"expired":           {p.JWT("ann", object{"exp": time.Now().Add(-time.Minute).Unix()}), invalid + "token is expired"},
		"no expiry":         {p.JWT("ann", object{"exp": nil}), invalid + "token is expired"},
		"not valid yet":     {p.JWT("ann", object{"nbf": time.Now().Add(time.Hour).Unix()}), invalid + "current time"},
		"no subject":        {p.JWT("", nil), "unauthenticated: the token has no claim sub"},
		"another key":       {authtest.Sign(jose.ES256, stranger.Key(), claims), badSignature},
		"the key's id only": {authtest.Sign(jose.ES256, impostor, claims), badSignature},
		"a MAC":             {authtest.Sign(jose.HS256, jose.JSONWebKey{Key: must(json.Marshal(key.Public())), KeyID: key.KeyID}, claims), malformed},
		"unsigned":          {encode([]byte(`{"alg":"none"}`)) + "." + encode(must(json.Marshal(claims))) + ".", malformed},
		"opaque":            {"hunter2", malformed},
		"none":              {"", "unauthenticated: this needs a token"},
	} {
		expect(t, name, outcome(t, g, bearer(c.token)), c.want)
	}
}

func TestScopesAndClaims(t *testing.T) {
	p := authtest.Start(t)
	g := (&rig{t: t}).guard(object{"jwt": object{
		"jwksUrl": p.URL + "/keys", "audience": authtest.Audience, "principalClaim": "account",
		"scopes": []string{"read", "write"}, "claims": object{"groups": "sales", "verified": "true"},
	}})
	for want, changes := range map[string]object{
		"as 9007199254740993": {"iss": "anyone"},
		"as ann":              {"account": "ann", "scope": nil, "scp": []string{"write", "read"}, "groups": "sales"},
		"forbidden: the token lacks the scope wr": {"scope": "read writer"},
		"forbidden: the token lacks the scope re": {"scope": nil},
		"forbidden: the token's claim groups":     {"groups": "sales support"},
		"forbidden: the token's claim verified":   {"verified": nil},
		"unauthenticated: the token has no claim": {"account": object{"id": 1}},
	} {
		claims := object{"account": int64(9007199254740993), "scope": "write all read", "groups": []string{"staff", "sales"}, "verified": true}
		for name, value := range changes {
			claims[name] = value
		}
		expect(t, fmt.Sprint(changes), outcome(t, g, bearer(p.JWT("x", claims))), want)
	}
}

func TestUnknownKeysCannotHammerTheProvider(t *testing.T) {
	p, stranger := authtest.Start(t), authtest.Start(t)
	g, _ := (&rig{t: t}).trusting(p)
	began := time.Now()
	var callers sync.WaitGroup
	for range 200 {
		stranger.Rotate()
		forged := bearer(stranger.JWT("ann", nil))
		callers.Go(func() { expect(t, "an unknown key", outcome(t, g, forged), badSignature) })
	}
	callers.Wait()
	if got, most := p.Fetches.Load(), 1+int64(time.Since(began)/keysPause); got > most {
		t.Errorf("%d fetches, want at most %d", got, most)
	}
}

func TestKeysFollowTheProvider(t *testing.T) {
	p := authtest.Start(t)
	g, keys := (&rig{t: t}).trusting(p)
	first := bearer(p.JWT("ann", nil))
	expect(t, "at first", outcome(t, g, first), "as ann")

	p.Rotate()
	second := bearer(p.JWT("ann", nil))
	age(keys.fetcher, keysPause)
	expect(t, "a new key", outcome(t, g, second), "as ann")
	expect(t, "the one before", outcome(t, g, first), badSignature)

	p.Rotate()
	age(keys.fetcher, keysLife)
	await(t, "a withdrawn key to stop working", func() bool { return strings.HasPrefix(outcome(t, g, second), badSignature) })

	third := bearer(p.JWT("ann", nil))
	p.Rotate()
	age(keys.fetcher, 2*keysLife)
	expect(t, "a key that was withdrawn while nobody called", outcome(t, g, third), badSignature)
}

func TestAProviderThatIsAway(t *testing.T) {
	r, p := &rig{t: t}, authtest.Start(t)
	p.Instead(authtest.Down)
	g, keys := r.trusting(p)
	token := bearer(p.JWT("ann", nil))
	for range 3 {
		expect(t, "with no keys yet", outcome(t, g, token), away)
		age(keys.fetcher, failurePause)
	}
	if log := r.log(); strings.Count(log, "\n") != 1 || !strings.Contains(log, "502") {
		t.Errorf("want one line with the cause, got %s", log)
	}
	p.Instead(nil)
	expect(t, "once it is back", outcome(t, g, token), "as ann")

	p.Instead(authtest.Down)
	age(keys.fetcher, 3*keysLife)
	updated, _ := r.trusting(p)
	g.Close()
	expect(t, "a known key, after an update", outcome(t, updated, token), "as ann")
	p.Rotate()
	expect(t, "an unknown key", outcome(t, updated, bearer(p.JWT("ann", nil))), away)
}

func TestASilentProviderHoldsNobodyForLong(t *testing.T) {
	t.Parallel()
	p := authtest.Start(t)
	p.Instead(authtest.Silent)
	g, _ := (&rig{t: t}).trusting(p)
	token := bearer(p.JWT("ann", nil))
	hurried, cancel := context.WithTimeout(t.Context(), time.Millisecond)
	defer cancel()
	if _, refusal := g.Admit(hurried, token); refusal == nil || refusal.Failure.Code != "unavailable" {
		t.Errorf("a caller in a hurry got %v", refusal)
	}
	expect(t, "a caller with no deadline", outcome(t, g, token), away)
}

func TestAnswersThatAreNoKeys(t *testing.T) {
	for want, body := range map[string]string{"invalid character": "<html>", "no list of keys": "{}", "too large": strings.Repeat(" ", maxResponseBytes+1)} {
		r, p := &rig{t: t}, authtest.Start(t)
		p.Instead(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, body) })
		g := r.guard(object{"jwt": object{"jwksUrl": p.URL, "audience": authtest.Audience}})
		if expect(t, want, outcome(t, g, bearer(p.JWT("ann", nil))), away); !strings.Contains(r.log(), want) {
			t.Errorf("the log lacks %q: %s", want, r.log())
		}
	}
}
