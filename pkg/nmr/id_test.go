package nmr_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/esbnode/esbnode/pkg/nmr"
)

// Users' backends have stored these ids. They can never change.
func TestDerivedIDsArePinned(t *testing.T) {
	for want, parts := range map[string][]string{
		"6e340b9cffb37a989ca544e6bb780a2c": {""},
		"acec104674a4006e484a7d7134883066": {"parent", "shop/orders", "/0"},
		"c150b536a0d7450f5d040d8dac8f6924": {"ab", "c"},
		"ea1cc672b17a5c99d273503a298965ef": {"a", "bc"},
		"9948e10f2a3b3fd7d89a0398489cbef3": {strings.Repeat("x", 300), "é"},
	} {
		equal(t, strings.Join(parts, " "), nmr.DeriveID(parts[0], parts[1:]...), want)
	}
}

func TestNewIDsDiffer(t *testing.T) {
	shape, seen := regexp.MustCompile("^[0-9a-f]{32}$"), map[string]bool{}
	for range 1000 {
		id := nmr.NewID()
		if seen[id] || !shape.MatchString(id) {
			t.Fatalf("got %q", id)
		}
		seen[id] = true
	}
}

func TestARequestIsGivenAnIDOnACopy(t *testing.T) {
	channel, in := serving(echo), &nmr.Message{}
	reply, err := channel.Call(t.Context(), stock, in)
	must(t, err)
	equal(t, "the length of the provider's id", len(reply.ID), 32)
	equal(t, "the consumer's id", in.ID, "")

	reply, err = channel.Call(t.Context(), stock, &nmr.Message{ID: "mine"})
	must(t, err)
	equal(t, "a given id", reply.ID, "mine")
}
