package cli

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

const (
	docsPage   = "../../docs/cli.md"
	docsMarker = "<!-- The rest is generated: UPDATE_DOCS=1 go test ./internal/cli -run TestDocs -->\n"
)

func TestDocsListEveryCommandAndFlag(t *testing.T) {
	page, err := os.ReadFile(docsPage)
	if err != nil {
		t.Fatal(err)
	}
	written, _, _ := strings.Cut(string(page), docsMarker)
	want := written + docsMarker + reference()
	if os.Getenv("UPDATE_DOCS") != "" {
		if err := os.WriteFile(docsPage, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if diff := cmp.Diff(want, string(page)); diff != "" {
		t.Errorf("docs/cli.md is out of step; run this test with UPDATE_DOCS=1:\n%s", diff)
	}
}

func reference() string {
	clientFlags := pflag.NewFlagSet("", pflag.ContinueOnError)
	new(remote).register(clientFlags)
	var page strings.Builder
	page.WriteString("\n## Client flags\n" + flagTable(flagRows(clientFlags)) + "\n## Commands\n")

	var describe func(parent *cobra.Command)
	describe = func(parent *cobra.Command) {
		for _, cmd := range parent.Commands() {
			if cmd.Hidden {
				continue
			}
			fmt.Fprintf(&page, "\n### %s\n\n`%s %s`\n\n%s.", strings.TrimPrefix(cmd.CommandPath(), "esbnode "), parent.CommandPath(), cmd.Use, cmd.Short)
			rows := flagRows(cmd.LocalFlags())
			if cmd.LocalFlags().Lookup("server") != nil {
				page.WriteString(" Takes the [client flags](#client-flags).")
				rows = slices.DeleteFunc(rows, func(row string) bool { return slices.Contains(flagRows(clientFlags), row) })
			}
			page.WriteString("\n" + flagTable(rows))
			describe(cmd)
		}
	}
	describe(newRoot())
	return page.String()
}

func flagRows(flags *pflag.FlagSet) (rows []string) {
	flags.VisitAll(func(flag *pflag.Flag) {
		value, usage := pflag.UnquoteUsage(flag)
		name := strings.TrimSpace("--" + flag.Name + " " + strings.ToUpper(value))
		if flag.Shorthand != "" {
			name = "-" + flag.Shorthand + ", " + name
		}
		given := "`" + flag.DefValue + "`"
		if slices.Contains([]string{"", "[]", "false", "0"}, flag.DefValue) {
			given = ""
		}
		rows = append(rows, fmt.Sprintf("| `%s` | %s | %s |\n", name, given, usage))
	})
	return rows
}

func flagTable(rows []string) string {
	if len(rows) == 0 {
		return ""
	}
	return "\n| Flag | Default | Meaning |\n| --- | --- | --- |\n" + strings.Join(rows, "")
}
