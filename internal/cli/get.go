package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/esbnode/esbnode/pkg/client"
	esbnodev1 "github.com/esbnode/esbnode/proto/esbnode/v1"
)

// lists holds the flags that all of get's commands share.
type lists struct {
	remote
	format format
}

func getCommand() *cobra.Command {
	l := &lists{format: formatTable}
	cmd := &cobra.Command{
		Use:                        "get nodes|services|routes|assemblies|dead-letters",
		Short:                      "List what the cluster has",
		Args:                       noSuchCommand("list"),
		SuggestionsMinimumDistance: 2,
		RunE: func(*cobra.Command, []string) error {
			return errors.New("say what to get: nodes, services, routes, assemblies or dead-letters")
		},
	}
	l.register(cmd.PersistentFlags())
	l.registerAllNamespaces(cmd.PersistentFlags())
	cmd.PersistentFlags().VarP(&l.format, "output", "o", "table, or json for an array")
	cmd.AddCommand(
		l.command("nodes", "node", "List the nodes, and the queues of those that are gone", listNodes),
		l.command("services", "service", "List the deployed services and where they run", listServices),
		l.command("routes", "route", "List the route table of the node that is asked", listRoutes),
		l.command("assemblies", "assembly", "List the assemblies and what keeps any from being ready", listAssemblies),
		l.deadLettersCommand(),
	)
	return cmd
}

type lister func(ctx context.Context, admin esbnodev1.AdminClient, namespace string) ([]item, error)

func (l *lists) command(name, singular, short string, list lister) *cobra.Command {
	return &cobra.Command{
		Use: name, Aliases: []string{singular}, Short: short, Args: argCount(0, 0),
		RunE: l.connected(func(cmd *cobra.Command, c *client.Client, _ []string) error {
			items, err := list(cmd.Context(), c.Admin(), l.scope())
			if err != nil {
				return plainly(err)
			}
			if len(items) == 0 {
				l.sayEmpty(cmd, name)
			}
			out := l.printer(cmd)
			for _, it := range items {
				if err := out.print(it); err != nil {
					return err
				}
			}
			return out.end()
		}),
	}
}

func (l *lists) printer(cmd *cobra.Command) printer {
	if l.format == formatJSON {
		return &jsonPrinter{w: cmd.OutOrStdout()}
	}
	table := &tablePrinter{w: newTable(cmd.OutOrStdout())}
	if !l.allNamespaces {
		table.without = "NAMESPACE"
	}
	return table
}

func (l *lists) sayEmpty(cmd *cobra.Command, what string) {
	switch {
	case l.format == formatJSON:
	case l.allNamespaces:
		cmd.PrintErrf("No %s.\n", what)
	default:
		cmd.PrintErrf("No %s in namespace %s.\n", what, l.namespace)
	}
}

type nodeItem struct {
	ID          string            `json:"id"`
	State       string            `json:"state"`
	Address     string            `json:"address"`
	Labels      map[string]string `json:"labels"`
	QueueReader string            `json:"queueReader"`
}

func listNodes(ctx context.Context, admin esbnodev1.AdminClient, _ string) (items []item, _ error) {
	response, err := admin.ListNodes(ctx, &esbnodev1.ListNodesRequest{})
	for _, n := range response.GetNodes() {
		labels := map[string]string{}
		maps.Copy(labels, n.Labels)
		items = append(items, nodeItem{n.Id, n.State, n.Address, labels, n.QueueReader})
	}
	return items, err
}

func (n nodeItem) columns() []column {
	var labels []string
	for _, key := range slices.Sorted(maps.Keys(n.Labels)) {
		labels = append(labels, key+"="+n.Labels[key])
	}
	return []column{
		{"ID", n.ID}, {"STATE", n.State}, {"ADDRESS", n.Address},
		{"QUEUE-READER", n.QueueReader}, {"LABELS", strings.Join(labels, ",")},
	}
}

type serviceItem struct {
	Namespace string   `json:"namespace"`
	Name      string   `json:"name"`
	Interface string   `json:"interface"`
	Component string   `json:"component"`
	Assembly  string   `json:"assembly"`
	Nodes     []string `json:"nodes"`
	Paused    bool     `json:"paused"`
}

func listServices(ctx context.Context, admin esbnodev1.AdminClient, namespace string) (items []item, _ error) {
	response, err := admin.ListServices(ctx, &esbnodev1.ListServicesRequest{Namespace: namespace})
	for _, s := range response.GetServices() {
		items = append(items, serviceItem{s.Namespace, s.Name, s.Interface, s.Component, s.Assembly, orEmpty(s.Nodes), s.Paused})
	}
	return items, err
}

func (s serviceItem) columns() []column {
	state := "up"
	if s.Paused {
		state = "paused"
	} else if len(s.Nodes) == 0 {
		state = "down"
	}
	return []column{
		{"NAMESPACE", s.Namespace}, {"NAME", s.Name}, {"STATE", state}, {"COMPONENT", s.Component},
		{"INTERFACE", strings.TrimPrefix(s.Interface, s.Namespace+"/")},
		{"ASSEMBLY", s.Assembly}, {"NODES", strings.Join(s.Nodes, ",")},
	}
}

type routeItem struct {
	Namespace string `json:"namespace"`
	Service   string `json:"service"`
	Node      string `json:"node"`
	Internal  bool   `json:"internal"`
}

func listRoutes(ctx context.Context, admin esbnodev1.AdminClient, namespace string) (items []item, _ error) {
	response, err := admin.ListRoutes(ctx, &esbnodev1.ListRoutesRequest{Namespace: namespace})
	for _, r := range response.GetRoutes() {
		items = append(items, routeItem{r.Namespace, r.Service, r.Node, r.Internal})
	}
	return items, err
}

func (r routeItem) columns() []column {
	endpoint := "external"
	if r.Internal {
		endpoint = "internal"
	}
	return []column{{"NAMESPACE", r.Namespace}, {"SERVICE", r.Service}, {"NODE", r.Node}, {"ENDPOINT", endpoint}}
}

type assemblyItem struct {
	Namespace string    `json:"namespace"`
	Name      string    `json:"name"`
	Revision  int64     `json:"revision"`
	AppliedAt time.Time `json:"appliedAt,omitzero"`
	State     string    `json:"state"`
	Problems  []string  `json:"problems"`
}

func listAssemblies(ctx context.Context, admin esbnodev1.AdminClient, namespace string) (items []item, _ error) {
	response, err := admin.ListAssemblies(ctx, &esbnodev1.ListAssembliesRequest{Namespace: namespace})
	for _, a := range response.GetAssemblies() {
		items = append(items, assemblyItem{a.Namespace, a.Name, a.Revision, timeOf(a.AppliedAt), a.State, orEmpty(a.Problems)})
	}
	return items, err
}

func (a assemblyItem) columns() []column {
	problems := strings.Join(a.Problems, "; ")
	if len(a.Problems) > 1 {
		problems = fmt.Sprintf("%s (and %d more in -o json)", a.Problems[0], len(a.Problems)-1)
	}
	return []column{
		{"NAMESPACE", a.Namespace}, {"NAME", a.Name}, {"STATE", a.State},
		{"REVISION", strconv.FormatInt(a.Revision, 10)}, {"AGE", age(a.AppliedAt)}, {"PROBLEMS", problems},
	}
}

// orEmpty makes a list [] in JSON, and never null.
func orEmpty(list []string) []string { return append([]string{}, list...) }

func timeOf(t *timestamppb.Timestamp) time.Time {
	if t == nil {
		return time.Time{}
	}
	return t.AsTime()
}
