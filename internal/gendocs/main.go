// Command gendocs writes docs/reference.md and docs/assembly.schema.json from the
// schemas that a node validates with. Run it from the repository's root:
//
//	go run ./internal/gendocs
package main

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/esbnode/esbnode/internal/assembly"
	"github.com/esbnode/esbnode/internal/components/builtin"
)

func main() {
	if err := write("docs"); err != nil {
		fmt.Fprintln(os.Stderr, "gendocs:", err)
		os.Exit(1)
	}
}

func write(dir string) error {
	files, err := generate()
	if err != nil {
		return err
	}
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(dir, name), content, 0o644); err != nil {
			return err
		}
	}
	return nil
}

func generate() (map[string][]byte, error) {
	all := builtin.All()
	loader, err := assembly.NewLoader(0, all...)
	if err != nil {
		return nil, err
	}
	page, err := reference(all)
	return map[string][]byte{"assembly.schema.json": loader.Schema(), "reference.md": page}, err
}
