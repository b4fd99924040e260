package assembly_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/esbnode/esbnode/internal/assembly"
)

func newResolver(t *testing.T) assembly.Resolver {
	t.Helper()
	dir := t.TempDir()
	for name, content := range map[string]string{
		"config/eu/url":                 "http://erp\r\n",
		"config/eu/tricky":              "\"${secret:token}\"\n\n",
		"config/eu/large":               strings.Repeat("x", 1<<20),
		"config/eu/too-large":           strings.Repeat("x", 1<<20+1),
		"config/eu/binary":              "hunter2\xff",
		"secrets/eu/powershell":         "\xff\xfep\x00w\x00 \x00\r\x00\n\x00",
		"secrets/eu/blank":              " \n",
		"config/eu/folder/inner":        "hunter2",
		"config/us/theirs":              "hunter2",
		"secrets/eu/..2026_01_02/token": "hunter2\n",
	} {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for name, target := range map[string]string{
		"secrets/eu/..data": "..2026_01_02", // as Kubernetes mounts a Secret
		"secrets/eu/token":  "..data/token",
		"config/eu/outside": "../us/theirs",
	} {
		if err := os.Symlink(target, filepath.Join(dir, name)); err != nil {
			t.Fatal(err)
		}
	}
	return assembly.Resolver{ConfigDir: filepath.Join(dir, "config"), SecretsDir: filepath.Join(dir, "secrets")}
}

func TestResolve(t *testing.T) {
	got, secrets, err := newResolver(t).Resolve("eu", []byte(`{
		"a": ["${config:url}/${secret:token}", "${secret:token}", 1.10],
		"b": "${config:tricky}", "c": "$${config:url} ${other} $$ ${"}`))
	if err != nil {
		t.Fatal(err)
	}
	want := `{"a":["http://erp/hunter2","hunter2",1.10],"b":"\"${secret:token}\"\n","c":"${config:url} ${other} $$ ${"}`
	if diff := cmp.Diff(want, string(got)) + cmp.Diff([]string{"hunter2"}, secrets); diff != "" {
		t.Error(diff)
	}
}

func TestPaddedSecretInUTF16IsRedactedWithoutItsPadding(t *testing.T) {
	got, secrets, err := newResolver(t).Resolve("eu", []byte(`"${secret:powershell}"`))
	if string(got) != `"pw "` || !cmp.Equal(secrets, []string{"pw"}) || err != nil {
		t.Errorf("got %s, the secrets %q and %v", got, secrets, err)
	}
}

func TestResolveRefuses(t *testing.T) {
	r := newResolver(t)
	for text, want := range map[string]string{
		"${secret:token}${config:theirs}":    "${config:theirs}: cannot read " + filepath.Join(r.ConfigDir, "eu", "theirs"),
		"${config:../us/theirs}":             "bad name",
		"${config:..}":                       "bad name",
		"${config:folder/inner}":             "bad name",
		"${config:outside}":                  "escapes",
		"${config:folder}":                   "not a regular file",
		"${secret:blank}":                    "is empty",
		"${config:binary}":                   "not UTF-8",
		"${config:too-large}":                "limit of 1048576 bytes",
		strings.Repeat("${config:large}", 9): "bytes in all",
	} {
		_, _, err := r.Resolve("eu", []byte(`"`+text+`"`))
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, want %q and no value", text, err, want)
		}
	}
	if _, _, err := r.Resolve("eu/../us", []byte(`"${config:theirs}"`)); err == nil {
		t.Error("a path was taken for a namespace")
	}
	if _, _, err := (assembly.Resolver{}).Resolve("eu", []byte(`"${secret:token}"`)); err == nil || !strings.Contains(err.Error(), "--secrets-dir") {
		t.Errorf("without a folder, got %v", err)
	}
}
