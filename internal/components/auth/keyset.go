package auth

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/go-jose/go-jose/v4"

	"github.com/esbnode/esbnode/internal/components/clienttls"
)

const (
	// keysLife is how long keys are used before they are fetched again, so that a withdrawn one stops working.
	keysLife = 5 * time.Minute
	// keysPause is the least time between the fetches that tokens with unknown keys can cause.
	keysPause = 5 * time.Second
)

var errBadSignature = errors.New("the token is not signed by a key of the identity provider")

// keySource is all that decides which keys are fetched.
type keySource struct {
	issuer, url string
	tls         clienttls.Settings
}

// keySet keeps a provider's signing keys.
type keySet struct {
	*fetcher[[]jose.JSONWebKey]
}

func newKeySet(from keySource, log *slog.Logger) (*keySet, error) {
	f, err := newFetcher(from.tls, from.fetch, log, "cannot get an identity provider's keys")
	return &keySet{f}, err
}

// verify returns the token's payload, errBadSignature, or why there are no keys to tell by.
func (s *keySet) verify(ctx context.Context, token *jose.JSONWebSignature) ([]byte, error) {
	known := s.latest()
	switch age := time.Since(known.at); {
	case age > 2*keysLife && known.err == nil:
		known = s.await(ctx, known) // nobody has called for a while
	case age > keysLife:
		s.refresh(known)
	}
	if payload, err := verifyWith(known.value, token); err == nil {
		return payload, nil
	}
	id := token.Signatures[0].Header.KeyID
	if id != "" && slices.ContainsFunc(known.value, func(key jose.JSONWebKey) bool { return key.KeyID == id }) {
		return nil, errBadSignature
	}
	if time.Since(known.at) >= keysPause && ctx.Err() == nil {
		known = s.await(ctx, known)
		if payload, err := verifyWith(known.value, token); err == nil {
			return payload, nil
		}
	}
	if known.err != nil {
		return nil, known.err
	}
	return nil, errBadSignature
}

func verifyWith(keys []jose.JSONWebKey, token *jose.JSONWebSignature) ([]byte, error) {
	header := token.Signatures[0].Header
	for _, key := range keys {
		if (header.KeyID == "" || key.KeyID == "" || key.KeyID == header.KeyID) && (key.Algorithm == "" || key.Algorithm == header.Algorithm) {
			if payload, err := token.Verify(key.Key); err == nil {
				return payload, nil
			}
		}
	}
	return nil, errBadSignature
}

func (from keySource) fetch(ctx context.Context, client *http.Client) (keys []jose.JSONWebKey, err error) {
	url := from.url
	if url == "" {
		if url, err = discover(ctx, client, from.issuer); err != nil {
			return nil, fmt.Errorf("discovery at %s: %.300v", from.issuer, err) //nolint:errorlint // it may hold a whole page
		}
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s answered %s", url, response.Status)
	}
	var set struct{ Keys []json.RawMessage }
	if err := json.NewDecoder(response.Body).Decode(&set); err != nil {
		return nil, fmt.Errorf("%s is not a JWK set: %w", url, err)
	}
	if set.Keys == nil {
		return nil, fmt.Errorf("%s is not a JWK set: it has no list of keys", url)
	}
	for _, text := range set.Keys {
		// RFC 7517 has a reader skip the keys that it does not understand.
		var key jose.JSONWebKey
		if json.Unmarshal(text, &key) == nil && key.IsPublic() && (key.Use == "" || key.Use == "sig") {
			keys = append(keys, key)
		}
	}
	return keys, nil
}

func discover(ctx context.Context, client *http.Client, issuer string) (string, error) {
	provider, err := oidc.NewProvider(oidc.ClientContext(ctx, client), issuer)
	if err != nil {
		return "", err
	}
	var document struct {
		URL string `json:"jwks_uri"`
	}
	_ = provider.Claims(&document) // NewProvider has read it
	if scheme, _, _ := strings.Cut(issuer, ":"); !strings.HasPrefix(document.URL, "https://") && !strings.HasPrefix(document.URL, scheme+"://") {
		return "", fmt.Errorf("its jwks_uri is %q, and must start with %s://", document.URL, scheme)
	}
	return document.URL, nil
}
