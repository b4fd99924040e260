// Package secure reads tokens, passwords and TLS settings from files.
package secure

import (
	"crypto/sha256"
	"crypto/subtle"
	"fmt"
	"strings"
)

// Role is what a token may do. Each role includes those before it.
type Role int

const (
	// RoleNone is the role of a missing or unknown token.
	RoleNone Role = iota
	// RoleClient may call and send.
	RoleClient
	// RolePlugin may also connect as a plugin, and so gets the settings of the units that name it.
	RolePlugin
	// RoleAdmin may also manage the cluster.
	RoleAdmin
)

// Tokens are the bearer tokens that a node accepts. The zero value has none.
type Tokens struct{ grants []grant }

// grant keeps a digest, so that a comparison takes the same time whatever the token's length.
type grant struct {
	digest [sha256.Size]byte
	role   Role
}

func (r Role) String() string { return [...]string{"no", "client", "plugin", "admin"}[r] }

// NewTokens gives each token its role.
func NewTokens(byRole map[Role][]string) (Tokens, error) {
	var t Tokens
	for role := RoleAdmin; role > RoleNone; role-- {
		for _, token := range byRole[role] {
			if other := t.Role(token); other > role {
				return Tokens{}, fmt.Errorf("a %s token is also among the %s tokens: give each role its own", role, other)
			}
			t.grants = append(t.grants, grant{sha256.Sum256([]byte(token)), role})
		}
	}
	return t, nil
}

// LoadTokens reads each role's file with [ReadTokens]. An empty path gives that role no tokens.
func LoadTokens(files map[Role]string) (_ Tokens, err error) {
	byRole := map[Role][]string{}
	for role, file := range files {
		if file == "" {
			continue
		}
		if byRole[role], err = ReadTokens(file); err != nil {
			return Tokens{}, err
		}
	}
	return NewTokens(byRole)
}

// ReadTokens reads one token a line, skipping blank lines and those that start with #.
// A file without a token is an error, since it would leave a listener open.
func ReadTokens(path string) ([]string, error) {
	text, err := readText(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the token file: %w", err)
	}
	var tokens []string
	for i, line := range strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), "\n") {
		token := strings.TrimSpace(line)
		if token == "" || token[0] == '#' {
			continue
		}
		if strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
			return nil, fmt.Errorf("%s:%d: write one token a line, in ASCII and without spaces", path, i+1)
		}
		tokens = append(tokens, token)
	}
	if len(tokens) == 0 {
		return nil, fmt.Errorf("the token file %s has no token in it", path)
	}
	return tokens, nil
}

// Empty reports whether there are no tokens, so that nothing is guarded.
func (t Tokens) Empty() bool { return len(t.grants) == 0 }

// Role returns the token's role, in a time that does not depend on which token it is close to.
func (t Tokens) Role(token string) Role {
	digest := sha256.Sum256([]byte(token))
	role := int(RoleNone)
	for _, g := range t.grants {
		role = subtle.ConstantTimeSelect(subtle.ConstantTimeCompare(digest[:], g.digest[:]), int(g.role), role)
	}
	return Role(role)
}
