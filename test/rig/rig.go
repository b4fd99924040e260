// Package rig runs real node processes and real Kafka brokers on loopback, for tests and benchmarks.
// It needs a Unix, and a working directory inside the repository.
package rig

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

const pollEvery = 20 * time.Millisecond

// Root returns the repository's folder.
func Root() (string, error) {
	return output(exec.Command("go", "list", "-m", "-f", "{{.Dir}}"))
}

// Build compiles esbnode into dir, and returns the binary's path.
func Build(dir string) (string, error) {
	binary := filepath.Join(dir, "esbnode")
	_, err := output(exec.Command("go", "build", "-o", binary, "github.com/esbnode/esbnode/cmd/esbnode"))
	return binary, err
}

// Await repeats try until it returns nil. If ctx ends first, the error says what was still wrong.
func Await(ctx context.Context, try func() error) error {
	var last error
	for {
		err := try()
		if err == nil {
			return nil
		}
		if last == nil || ctx.Err() == nil {
			last = err
		}
		select {
		case <-time.After(pollEvery):
		case <-ctx.Done():
			return fmt.Errorf("%w: %w", context.Cause(ctx), last)
		}
	}
}

func output(cmd *exec.Cmd) (string, error) {
	out, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		err = fmt.Errorf("%s: %w\n%s", cmd, err, exit.Stderr)
	}
	return strings.TrimSpace(string(out)), err
}
