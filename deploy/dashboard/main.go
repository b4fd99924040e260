// Command dashboard writes the Grafana dashboard that the Helm chart ships. Run `go run .` in
// this folder after a change; `go test` fails until then.
package main

import (
	"encoding/json"
	"fmt"
	"os"
)

const output = "../helm/esbnode/files/dashboard.json"

func main() {
	text, err := render()
	if err == nil {
		err = os.WriteFile(output, text, 0o644)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "dashboard:", err)
		os.Exit(1)
	}
}

func render() ([]byte, error) {
	built, err := board().Build()
	if err != nil {
		return nil, err
	}
	// The SDK leaves the ids to us, and a link to a panel needs one.
	for i, entry := range built.Panels {
		if id := uint32(i + 1); entry.Panel != nil {
			entry.Panel.Id = &id
		} else {
			entry.RowPanel.Id = id
		}
	}
	text, err := json.MarshalIndent(built, "", "  ")
	return append(text, '\n'), err
}
