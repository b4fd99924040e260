package main

import (
	"bytes"
	"os"
	"testing"
)

func TestTheChartHasTheCurrentDashboard(t *testing.T) {
	want, err := render()
	if err != nil {
		t.Fatal(err)
	}
	if got, err := os.ReadFile(output); err != nil || !bytes.Equal(got, want) {
		t.Fatalf("%s is not current (%v): run `go run .` in deploy/dashboard", output, err)
	}
}

// The SDK starts a new line only after a panel has run over the edge.
func TestNoPanelRunsOverTheGrid(t *testing.T) {
	built, err := board().Build()
	if err != nil {
		t.Fatal(err)
	}
	for _, entry := range built.Panels {
		if p := entry.Panel; p != nil && p.GridPos.X+p.GridPos.W > 24 {
			t.Errorf("%s is at %+v", *p.Title, *p.GridPos)
		}
	}
}
