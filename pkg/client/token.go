package client

import (
	"context"
	"fmt"
	"os"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// bearer gives the token for each request, or "" for none.
type bearer func() (string, error)

func (b bearer) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	token, err := b()
	if err != nil {
		return nil, status.Error(codes.Unavailable, err.Error()) // not a refusal, so a plugin tries again
	} else if token == "" {
		return nil, nil
	}
	return map[string]string{"authorization": "Bearer " + token}, nil
}

// RequireTransportSecurity is false because a mesh or a tunnel may be what secures the connection.
func (bearer) RequireTransportSecurity() bool { return false }

// tokenInEnvironment reads a plugin's token. A file is read each time, so that it can rotate.
func tokenInEnvironment() (string, error) {
	token, file := os.Getenv("ESBNODE_TOKEN"), os.Getenv("ESBNODE_TOKEN_FILE")
	if token != "" || file == "" {
		return token, nil
	}
	text, err := os.ReadFile(file)
	if err != nil {
		return "", fmt.Errorf("ESBNODE_TOKEN_FILE: %w", err)
	}
	for line := range strings.Lines(strings.TrimPrefix(string(text), "\ufeff")) {
		switch line = strings.TrimSpace(line); {
		case line == "" || line[0] == '#':
		case strings.ContainsFunc(line, func(c rune) bool { return c <= ' ' || c > '~' }):
			return "", fmt.Errorf("ESBNODE_TOKEN_FILE: the first token in %s is not ASCII without spaces", file)
		default:
			return line, nil
		}
	}
	return "", fmt.Errorf("ESBNODE_TOKEN_FILE: %s holds no token", file)
}
