//go:build tools

package interop

import (
	"os/exec"
	"testing"
)

// tool returns a command that ends with the test.
func tool(t *testing.T, name string, args ...string) *exec.Cmd {
	return exec.CommandContext(t.Context(), "../../scripts/tool", append([]string{name}, args...)...)
}

// run returns what a tool printed, and fails the test if the tool fails or cannot be built.
func run(t *testing.T, name string, args ...string) string {
	t.Helper()
	output, err := tool(t, name, args...).CombinedOutput()
	if err != nil {
		t.Fatalf("%s %q: %v\n%s", name, args, err, output)
	}
	return string(output)
}
