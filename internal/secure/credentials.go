package secure

import (
	"slices"
	"strings"
)

// IsCredential reports whether a header is one by which callers commonly prove who they are.
func IsCredential(header string) bool {
	credentials := [...]string{"Authorization", "Proxy-Authorization", "Cookie", "Set-Cookie", "X-Api-Key", "Api-Key"}
	return slices.ContainsFunc(credentials[:], func(name string) bool { return strings.EqualFold(name, header) })
}
