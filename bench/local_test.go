//go:build !race

// The race detector allocates, so its builds leave this file out.

package bench

import (
	"testing"

	"github.com/esbnode/esbnode/pkg/nmr"
)

const maxLocalAllocations = 4

// localCall returns a call to an echo on the caller's own node. The request has no id, so the bus makes one each time.
func localCall(t testing.TB) func() {
	channel := deploy(t, echo, "", "a").Node("a").Channel()
	ctx, in := t.Context(), &nmr.Message{Body: make([]byte, payloadBytes)}
	return func() {
		if out, err := channel.Call(ctx, service, in); err != nil || len(out.Body) != payloadBytes {
			t.Fatalf("the call returned %v, %v", out, err)
		}
	}
}

func TestLocalCallAllocations(t *testing.T) {
	// The average is rounded down, and the node's own background work adds far less than one.
	if got := testing.AllocsPerRun(100_000, localCall(t)); got > maxLocalAllocations {
		t.Errorf("a local call makes %v allocations, want at most %d", got, maxLocalAllocations)
	}
}

func BenchmarkLocalCall(b *testing.B) {
	call := localCall(b)
	b.ReportAllocs()
	for b.Loop() {
		call()
	}
}
