// Package chart does for the Helm chart what others do in a shell, which the image lacks.
package chart

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
)

// CopyExecutable puts a whole copy at the path to, or none.
func CopyExecutable(from, to string) error {
	if info, err := os.Stat(from); err != nil {
		return fmt.Errorf("cannot find the executable: %w", err)
	} else if !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a file: give the path of the executable itself", from)
	}
	source, err := os.Open(from)
	if err != nil {
		return fmt.Errorf("user %d cannot read the executable: %w", os.Getuid(), err)
	}
	defer source.Close()
	// Nodes skip hidden files, so they never run what an interrupted copy has left.
	draft, err := os.CreateTemp(filepath.Dir(to), ".copy-*")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	_, err = io.Copy(draft, source)
	if err := errors.Join(err, draft.Chmod(0o555), draft.Close()); err != nil {
		return err
	}
	return os.Rename(draft.Name(), to)
}
