package secure_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/esbnode/esbnode/internal/secure"
	"github.com/esbnode/esbnode/internal/secure/securetest"
)

func file(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want an error with %q", err, text)
	}
}

func loadTokens(admin, client string) (secure.Tokens, error) {
	return secure.LoadTokens(map[secure.Role]string{secure.RoleAdmin: admin, secure.RoleClient: client})
}

func TestTokenFilesAsPeopleSaveThem(t *testing.T) {
	for name, text := range map[string]string{
		"plain":            "a1\nb=\n",
		"no last newline":  "a1\nb=",
		"Windows":          "\ufeffa1\r\nb=\r\n",
		"carriage returns": "# new\ra1\rb=\r",
		"UTF-16":           "\xff\xfea\x001\x00\r\x00\n\x00b\x00=\x00",
		"spaces, comments": "# rotated in May\n\n  a1\t\n#old\nb= \n\n",
	} {
		if got, err := secure.ReadTokens(file(t, text)); err != nil || !slices.Equal(got, []string{"a1", "b="}) {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
}

func TestBadTokenFilesAreRefusedWithoutShowingAToken(t *testing.T) {
	for text, want := range map[string]string{
		"":                              "has no token",
		"# hush\n":                      "has no token",
		"ok\nhush hush\n":               "file:2: write one token a line",
		"hush\u200b\n":                  "file:1:",
		strings.Repeat("hush\n", 1<<18): "limit of 1 MiB",
	} {
		_, err := secure.ReadTokens(file(t, text))
		if wantError(t, err, want); err != nil && strings.Contains(err.Error(), "hush") {
			t.Errorf("the error shows a token: %v", err)
		}
	}
	_, err := loadTokens("", filepath.Join(t.TempDir(), "absent"))
	wantError(t, err, "cannot read the token file")
	_, err = loadTokens(file(t, "same"), file(t, "other\nsame"))
	wantError(t, err, "also among the admin tokens")
}

func TestRoles(t *testing.T) {
	tokens, err := loadTokens(file(t, "root\nroot2"), file(t, "app\napp2"))
	if err != nil || tokens.Empty() {
		t.Fatal(tokens, err)
	}
	for token, want := range map[string]secure.Role{
		"root": secure.RoleAdmin, "root2": secure.RoleAdmin, "app": secure.RoleClient, "app2": secure.RoleClient,
		"": secure.RoleNone, "roo": secure.RoleNone, "ROOT": secure.RoleNone,
	} {
		if got := tokens.Role(token); got != want {
			t.Errorf("%q has role %d, want %d", token, got, want)
		}
	}
	if none, err := loadTokens("", ""); err != nil || !none.Empty() || none.Role("") != secure.RoleNone {
		t.Errorf("without files: %v, %v", none, err)
	}
}

func TestPasswordKeepsItsSpaces(t *testing.T) {
	if got, err := secure.ReadPassword(file(t, "\ufeff #pä ss \r\n  \r\n")); got != " #pä ss " || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
	_, err := secure.ReadPassword(file(t, "\n"))
	wantError(t, err, "is empty")
	_, err = secure.ReadPassword(file(t, "user\npassword\n"))
	wantError(t, err, "has 2 lines")
}

func TestTLSFiles(t *testing.T) {
	cert, key := securetest.Certificate(t)
	_, otherKey := securetest.Certificate(t)
	if config, err := secure.ServerTLS("", ""); config != nil || err != nil {
		t.Errorf("without files: %v, %v", config, err)
	}
	if config, err := secure.ClientTLS(cert, cert, key); err != nil || len(config.Certificates) != 1 || config.RootCAs == nil {
		t.Errorf("with a client certificate: %v, %v", config, err)
	}
	_, err := secure.ServerTLS(cert, "")
	wantError(t, err, "give both")
	_, err = secure.ServerTLS(cert, otherKey)
	wantError(t, err, "does not match")
	_, err = secure.ClientTLS(key, "", "")
	wantError(t, err, "no PEM certificate")
}
