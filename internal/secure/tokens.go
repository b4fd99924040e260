// Package secure reads tokens, passwords and TLS settings from files.
package secure

import (
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Role is what a token may do. Each role includes those before it.
type Role int

const (
	// RoleNone is the role of a missing or unknown token.
	RoleNone Role = iota
	// RoleClient may call and send.
	RoleClient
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

// NewTokens gives each token its role.
func NewTokens(admin, client []string) (Tokens, error) {
	var t Tokens
	for _, token := range admin {
		t.grants = append(t.grants, grant{sha256.Sum256([]byte(token)), RoleAdmin})
	}
	for _, token := range client {
		if slices.Contains(admin, token) {
			return Tokens{}, errors.New("a client token is also an admin token: give each role its own")
		}
		t.grants = append(t.grants, grant{sha256.Sum256([]byte(token)), RoleClient})
	}
	return t, nil
}

// LoadTokens reads each role's file with [ReadTokens]. An empty path gives that role no tokens.
func LoadTokens(adminFile, clientFile string) (_ Tokens, err error) {
	var admin, client []string
	if adminFile != "" {
		if admin, err = ReadTokens(adminFile); err != nil {
			return Tokens{}, err
		}
	}
	if clientFile != "" {
		if client, err = ReadTokens(clientFile); err != nil {
			return Tokens{}, err
		}
	}
	return NewTokens(admin, client)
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
