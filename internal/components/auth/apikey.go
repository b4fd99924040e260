package auth

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/esbnode/esbnode/internal/secure"
)

func (s *APIKey) guard() (*Guard, error) {
	var callers secure.Keyring[string]
	for _, name := range slices.Sorted(maps.Keys(s.Keys)) {
		keys, err := secure.ParseTokens("the secret of "+name, s.Keys[name])
		if err != nil {
			return nil, err
		}
		for _, key := range keys {
			if other := callers.Holder(key); other != "" && other != name {
				return nil, fmt.Errorf("%s and %s have the same key: give each caller its own", other, name)
			}
			callers.Add(key, name)
		}
	}
	challenge, form := `ApiKey header="`+s.Header+`"`, s.Header+": KEY"
	if strings.EqualFold(s.Header, authorization) {
		challenge, form = bearerChallenge, "Authorization: Bearer KEY"
	}
	return &Guard{header: s.Header, admit: func(_ context.Context, r Request) (string, *Refusal) {
		key := credential(r, s.Header)
		if key == "" {
			return "", refuse(CodeUnauthenticated, challenge, "this needs an API key, sent once as %s", form)
		}
		if name := callers.Holder(key); name != "" {
			return name, nil
		}
		return "", refuse(CodeUnauthenticated, challenge, "the API key is not known")
	}}, nil
}
