package securetest

import (
	"os"
	"path/filepath"
	"testing"
)

// Mount puts files in a folder, or replaces them all at once, as Kubernetes does with a
// Secret: each is a link into ..data, which is a link to the folder of the present version.
func Mount(t testing.TB, dir string, files map[string]string) {
	t.Helper()
	check := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	check(os.MkdirAll(dir, 0o700))
	version, data := must(os.MkdirTemp(dir, "..version")), filepath.Join(dir, "..data")
	for name, text := range files {
		check(os.WriteFile(filepath.Join(version, name), []byte(text), 0o600))
	}
	before, _ := os.Readlink(data)
	check(os.Symlink(filepath.Base(version), data+"_tmp"))
	check(os.Rename(data+"_tmp", data))
	for name := range files {
		if err := os.Symlink(filepath.Join("..data", name), filepath.Join(dir, name)); !os.IsExist(err) {
			check(err)
		}
	}
	if before != "" {
		check(os.RemoveAll(filepath.Join(dir, before)))
	}
}
