package auth

import "github.com/esbnode/esbnode/internal/components/shared"

// Providers lets a binding's units share what they have from identity providers. Keys and
// tokens thereby outlive an update, even while their provider is away. The zero value is ready.
type Providers struct {
	keySets shared.Map[keySource, *keySet]
	clients shared.Map[string, *tokenFetcher]
}
