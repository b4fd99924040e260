package cli

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/esbnode/esbnode/internal/assembly"
	"github.com/esbnode/esbnode/internal/components/builtin"
	"github.com/esbnode/esbnode/internal/node"
	"github.com/esbnode/esbnode/pkg/client"
	"github.com/esbnode/esbnode/pkg/nmr"
	esbnodev1 "github.com/esbnode/esbnode/proto/esbnode/v1"
)

// source is an assembly file.
type source struct {
	name string
	text []byte
}

func registerFiles(flags *pflag.FlagSet, paths *[]string) {
	flags.StringArrayVarP(paths, "file", "f", nil, "an assembly `file`, or - for standard input; repeatable")
}

func registerAssemblySize(flags *pflag.FlagSet, bytes *int) {
	flags.Var(size{bytes}, "max-assembly-size", "the largest assembly")
}

func readSources(stdin io.Reader, paths []string) ([]source, error) {
	if len(paths) == 0 {
		return nil, errors.New("name a file with -f FILE, or give -f - for standard input")
	}
	var sources []source
	for i, path := range paths {
		if slices.Contains(paths[:i], path) {
			continue
		}
		text, err := readInput(stdin, path)
		if err != nil {
			return nil, err
		}
		if path == "-" {
			path = "stdin"
		}
		sources = append(sources, source{path, text})
	}
	return sources, nil
}

// parseSources reports the mistakes of all the files.
func parseSources(sources []source, namespace string, maxBytes int) ([]*assembly.Assembly, error) {
	loader, err := assembly.NewLoader(maxBytes, builtin.All()...)
	if err != nil {
		return nil, err
	}
	var (
		all      []*assembly.Assembly
		problems []error
	)
	for _, s := range sources {
		parsed, err := loader.Parse(s.name, s.text, namespace)
		all, problems = append(all, parsed...), append(problems, err)
	}
	if err := errors.Join(problems...); err != nil {
		return nil, mistakes{err}
	}
	return all, nil
}

// givenNamespace is empty without -n, which leaves a file free to name its own.
func givenNamespace(cmd *cobra.Command) string {
	if flag := cmd.Flag("namespace"); flag.Changed {
		return flag.Value.String()
	}
	return ""
}

func warn(cmd *cobra.Command, warnings []string) {
	for _, warning := range warnings {
		cmd.PrintErrln("warning:", oneLine(warning))
	}
}

func validateCommand() *cobra.Command {
	var (
		paths     []string
		namespace string
	)
	maxBytes := node.Defaults().MaxAssemblyBytes
	cmd := &cobra.Command{
		Use:   "validate -f FILE",
		Short: "Check assembly files, without a cluster",
		Args:  argCount(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := nmr.CheckName(namespace); err != nil {
				return about("--namespace", err)
			}
			sources, err := readSources(cmd.InOrStdin(), paths)
			if err != nil {
				return err
			}
			assemblies, err := parseSources(sources, givenNamespace(cmd), maxBytes)
			if err != nil {
				return err
			}
			warn(cmd, assembly.Warnings(assemblies, nil))
			for _, a := range assemblies {
				fmt.Fprintf(cmd.OutOrStdout(), "assembly %s/%s is valid\n", a.Namespace, a.Name)
			}
			return nil
		},
	}
	registerFiles(cmd.Flags(), &paths)
	cmd.Flags().StringVarP(&namespace, "namespace", "n", nmr.DefaultNamespace, "the `namespace` of the assemblies that name none")
	registerAssemblySize(cmd.Flags(), &maxBytes)
	return cmd
}

func applyCommand() *cobra.Command {
	var (
		r     remote
		paths []string
	)
	cmd := &cobra.Command{Use: "apply -f FILE", Short: "Deploy assemblies, and return once they run", Args: argCount(0, 0)}
	cmd.RunE = r.connected(func(cmd *cobra.Command, c *client.Client, _ []string) error {
		sources, err := readSources(cmd.InOrStdin(), paths)
		if err != nil {
			return err
		}
		for _, s := range sources {
			response, err := c.Admin().Apply(cmd.Context(), &esbnodev1.ApplyRequest{Source: s.text, File: s.name, Namespace: givenNamespace(cmd)})
			if err != nil {
				return mistakes{plainly(err)}
			}
			printApplied(cmd, response)
		}
		return nil
	})
	r.register(cmd.Flags())
	registerFiles(cmd.Flags(), &paths)
	return cmd
}

func printApplied(cmd *cobra.Command, response *esbnodev1.ApplyResponse) {
	warn(cmd, response.Warnings)
	for _, a := range response.Assemblies {
		outcome := "unchanged"
		if a.Changed {
			outcome = "applied"
		}
		fmt.Fprintf(cmd.OutOrStdout(), "assembly %s/%s %s (revision %d)\n", a.Namespace, a.Name, outcome, a.Revision)
	}
}

func schemaCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "schema",
		Short: "Print the JSON Schema of assemblies, for editors",
		Args:  argCount(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			loader, err := assembly.NewLoader(node.Defaults().MaxAssemblyBytes, builtin.All()...)
			if err != nil {
				return err
			}
			_, err = cmd.OutOrStdout().Write(loader.Schema())
			return err
		},
	}
}
