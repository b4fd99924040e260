package auth

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/go-jose/go-jose/v4"

	"github.com/esbnode/esbnode/pkg/nmr"
)

const (
	bearerChallenge       = `Bearer realm="esbnode"`
	invalidChallenge      = bearerChallenge + `, error="invalid_token"`
	insufficientChallenge = bearerChallenge + `, error="insufficient_scope"`
)

// algorithms are all asymmetric: a provider's keys are public, so a MAC made with one proves nothing.
func algorithms() []jose.SignatureAlgorithm {
	return []jose.SignatureAlgorithm{
		jose.RS256, jose.RS384, jose.RS512, jose.PS256, jose.PS384, jose.PS512, jose.ES256, jose.ES384, jose.ES512, jose.EdDSA,
	}
}

type jwtGuard struct {
	*JWT
	keys   *keySet
	issuer string
	config oidc.Config
}

func (s *JWT) guard(providers *Providers, log *slog.Logger) (*Guard, error) {
	g := &jwtGuard{JWT: s, config: oidc.Config{ClientID: s.Audience, SkipIssuerCheck: s.Issuer == nil}}
	if s.Issuer != nil {
		g.issuer = *s.Issuer
	}
	for _, algorithm := range algorithms() {
		g.config.SupportedSigningAlgs = append(g.config.SupportedSigningAlgs, string(algorithm))
	}
	from := keySource{issuer: g.issuer, url: s.JWKSURL, tls: s.TLS}
	keys, release, err := providers.keySets.Acquire(from, func() (*keySet, error) { return newKeySet(from, log) }, (*keySet).close)
	if err != nil {
		return nil, err
	}
	g.keys = keys
	return &Guard{header: authorization, admit: g.admit, release: release}, nil
}

func (g *jwtGuard) admit(ctx context.Context, r Request) (string, *Refusal) {
	raw := credential(r, authorization)
	if raw == "" {
		return "", refuse(CodeUnauthenticated, bearerChallenge, "this needs a token, sent once as Authorization: Bearer TOKEN")
	}
	signed, err := jose.ParseSignedCompact(raw, algorithms())
	if err != nil {
		return "", refuse(CodeUnauthenticated, invalidChallenge, "the token is not a JWT that is signed with RSA, ECDSA or Ed25519")
	}
	payload, err := g.keys.verify(ctx, signed)
	if errors.Is(err, errBadSignature) {
		return "", refuse(CodeUnauthenticated, invalidChallenge, "%v", err)
	} else if err != nil {
		return "", refuse(nmr.CodeUnavailable, "", "the token cannot be checked without the identity provider's keys; the node's log says why it lacks them")
	}
	token, err := oidc.NewVerifier(g.issuer, verified(payload), &g.config).Verify(ctx, raw)
	if err != nil {
		return "", refuse(CodeUnauthenticated, invalidChallenge, "the token is not valid here: %.300s", strings.TrimPrefix(err.Error(), "oidc: "))
	}
	var claims map[string]json.RawMessage
	_ = token.Claims(&claims) // Verify has read them
	return g.authorize(claims)
}

// verified is the payload of a token whose signature has been checked. go-oidc's own key set would
// ask the provider again for each bad signature, never forget a key, and not tell an outage from a forgery.
type verified []byte

func (v verified) VerifySignature(context.Context, string) ([]byte, error) { return v, nil }

func (s *JWT) authorize(claims map[string]json.RawMessage) (string, *Refusal) {
	principal := textOf(claims[s.PrincipalClaim])
	if principal == "" {
		return "", refuse(CodeUnauthenticated, invalidChallenge, "the token has no claim %s to name its caller", s.PrincipalClaim)
	}
	granted := strings.Fields(strings.Join(slices.Concat(textsOf(claims["scope"]), textsOf(claims["scp"])), " "))
	for _, scope := range s.Scopes {
		if !slices.Contains(granted, scope) {
			challenge := fmt.Sprintf(`%s, scope="%s"`, insufficientChallenge, strings.Join(s.Scopes, " "))
			return "", refuse(CodeForbidden, challenge, "the token lacks the scope %s", scope)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(s.Claims)) {
		if !slices.Contains(textsOf(claims[name]), s.Claims[name]) {
			return "", refuse(CodeForbidden, insufficientChallenge, "the token's claim %s lacks the value that is needed here", name)
		}
	}
	return principal, nil
}

// textOf returns a string, a number or a boolean as text, and "" for anything else.
func textOf(claim json.RawMessage) (text string) {
	if json.Unmarshal(claim, &text) == nil || len(claim) == 0 || claim[0] == '{' || claim[0] == '[' {
		return text
	}
	return string(claim)
}

// textsOf returns a list's items, or a single value as a list of one.
func textsOf(claim json.RawMessage) (texts []string) {
	var items []json.RawMessage
	if json.Unmarshal(claim, &items) != nil {
		items = []json.RawMessage{claim}
	}
	for _, item := range items {
		texts = append(texts, textOf(item))
	}
	return texts
}
