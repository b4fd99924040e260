package secure_test

import (
	"bytes"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/esbnode/esbnode/internal/secure"
	"github.com/esbnode/esbnode/internal/secure/securetest"
)

// rewrite writes a file in place, at the time of the test's own clock.
func rewrite(t *testing.T, path, text string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := os.Chtimes(path, time.Now(), time.Now()); err != nil {
		t.Fatal(err)
	}
}

func TestACertificateFollowsItsFiles(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log bytes.Buffer
		dir, branch := t.TempDir(), securetest.Authority().Issue("branch", securetest.AsAuthority)
		cert, key := filepath.Join(dir, "tls.crt"), filepath.Join(dir, "tls.key")
		mount := func(id *securetest.Identity) {
			securetest.Mount(t, dir, map[string]string{"tls.crt": id.CertPEM, "tls.key": id.KeyPEM})
		}
		mount(branch.Issue("first"))
		config, err := secure.RotatingServerTLS(cert, key, slog.New(slog.NewTextHandler(&log, nil)))
		if err != nil {
			t.Fatal(err)
		}
		settles := func(when, want string, warnings int) {
			t.Helper()
			for range 3 {
				time.Sleep(secure.LookInterval)
				secure.Presented(config)
			}
			if got := secure.Presented(config).Leaf.Subject.CommonName; got != want || strings.Count(log.String(), "level=WARN") != warnings {
				t.Fatalf("%s: got %s, want %s and %d warnings in:\n%s", when, got, want, warnings, &log)
			}
		}
		mount(branch.Issue("second"))
		settles("after a swap of the folder", "second", 0)

		third := branch.Issue("third")
		rewrite(t, cert, third.CertPEM)
		settles("without its key", "second", 1)
		rewrite(t, key, third.KeyPEM)
		settles("with its key", "third", 1)

		fourth := branch.Issue("fourth")
		rewrite(t, key, fourth.KeyPEM)
		rewrite(t, cert, fourth.CertPEM[:len(fourth.CertPEM)-100])
		settles("with half of its chain", "third", 2)
		if err := os.Remove(cert); err != nil {
			t.Fatal(err)
		}
		settles("with no file", "third", 3)
		rewrite(t, cert, fourth.CertPEM)
		settles("mended", "fourth", 3)
	})
}

func TestTokensFollowTheirFiles(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		admin, client := filepath.Join(t.TempDir(), "admin"), filepath.Join(t.TempDir(), "client")
		rewrite(t, admin, "first")
		rewrite(t, client, "app")
		tokens, err := secure.RotatingTokens(map[secure.Role]string{secure.RoleAdmin: admin, secure.RoleClient: client}, slog.New(slog.DiscardHandler))
		if err != nil {
			t.Fatal(err)
		}
		only := func(when, want string) {
			t.Helper()
			for _, token := range []string{"first", "sec", "second", "app", ""} {
				if (tokens.Role(token) == secure.RoleAdmin) != (token == want) || tokens.Empty() {
					t.Errorf("%s: %q has the role %s", when, token, tokens.Role(token))
				}
			}
		}
		time.Sleep(time.Hour)
		rewrite(t, admin, "sec")
		only("while the file is being written", "first")
		rewrite(t, admin, "second")
		time.Sleep(time.Hour)
		only("at the first use after that", "second")
		for _, bad := range []string{"", "app", "two words"} {
			rewrite(t, admin, bad)
			time.Sleep(time.Hour)
			only("with "+bad, "second")
		}
	})
}
