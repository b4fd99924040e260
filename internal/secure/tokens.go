// Package secure reads tokens, passwords and TLS settings from files, and follows their rotation.
package secure

import (
	"fmt"
	"log/slog"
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
type Tokens struct{ current func() *Keyring[Role] }

func (r Role) String() string { return [...]string{"no", "client", "plugin", "admin"}[r] }

// NewTokens gives each token its role.
func NewTokens(byRole map[Role][]string) (Tokens, error) {
	var ring Keyring[Role]
	for role := RoleAdmin; role > RoleNone; role-- {
		for _, token := range byRole[role] {
			if other := ring.Holder(token); other > role {
				return Tokens{}, fmt.Errorf("a %s token is also among the %s tokens: give each role its own", role, other)
			}
			ring.Add(token, role)
		}
	}
	if len(ring.holders) == 0 {
		return Tokens{}, nil
	}
	return Tokens{func() *Keyring[Role] { return &ring }}, nil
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

// RotatingTokens is [LoadTokens] for tokens that follow their files.
func RotatingTokens(files map[Role]string, log *slog.Logger) (Tokens, error) {
	current, err := Rotating(log, func() (Tokens, error) { return LoadTokens(files) }, files[RoleAdmin], files[RolePlugin], files[RoleClient])
	if err != nil || current().Empty() {
		return Tokens{}, err
	}
	return Tokens{func() *Keyring[Role] { return current().current() }}, nil
}

// ReadTokens reads a file with [ParseTokens].
func ReadTokens(path string) ([]string, error) {
	text, err := readText(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the token file: %w", err)
	}
	return ParseTokens("the token file "+path, text)
}

// ParseTokens reads one token a line, skipping blank lines and those that start with #.
// A text without a token is an error, since it would leave a listener open.
func ParseTokens(source, text string) (tokens []string, err error) {
	for i, line := range strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), "\n") {
		token := strings.TrimSpace(line)
		if token == "" || token[0] == '#' {
			continue
		}
		if strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
			return nil, fmt.Errorf("%s:%d: write one token a line, in ASCII and without spaces", source, i+1)
		}
		tokens = append(tokens, token)
	}
	if len(tokens) == 0 {
		return nil, fmt.Errorf("%s has no token in it", source)
	}
	return tokens, nil
}

// Empty reports whether there are no tokens, so that nothing is guarded.
func (t Tokens) Empty() bool { return t.current == nil }

// Role returns the token's role, in a time that does not depend on which token it is close to.
func (t Tokens) Role(token string) Role {
	if t.Empty() {
		return RoleNone
	}
	return t.current().Holder(token)
}
