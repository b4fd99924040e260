package deploy

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/esbnode/esbnode/internal/assembly"
	"github.com/esbnode/esbnode/internal/registry"
	"github.com/esbnode/esbnode/pkg/nmr"
	"github.com/esbnode/esbnode/pkg/routing"
	wirev1 "github.com/esbnode/esbnode/proto/esbnode/wire/v1"
)

func (d *Deployer) live() []routing.Member { return live(d.Bus.Cluster().Table()) }

// ask puts a request to the members, and fails if one of them names a problem.
func (d *Deployer) ask(ctx context.Context, members []routing.Member, request *wirev1.ControlRequest) (map[string]*wirev1.ControlResponse, error) {
	answers, err := d.Bus.AskAll(ctx, members, request)
	var found complaints
	for node, answer := range answers {
		for _, status := range answer.Statuses {
			found.add(status.Assembly, status.Problem, node)
		}
	}
	if err != nil {
		err = nmr.Errorf(nmr.CodeUnavailable, "%v", err)
	}
	return answers, cmp.Or(found.orNil(), err)
}

// tryOut has every live node deploy a draft. A unit may be unhealthy on some of them, but not on all.
func (d *Deployer) tryOut(ctx context.Context, draft *registry.Revision) error {
	members := d.live()
	answers, err := d.ask(ctx, members, &wirev1.ControlRequest{Trial: draft.Revision})
	if err != nil {
		return err
	}
	var found complaints
	for name, unit := range unitsOf(draft.Assembly) {
		problemOn := func(node string) string { return cmp.Or(answers[node].GetStatuses()...).GetUnhealthy()[name] }
		hosts := matching(unit.Placement, members)
		if !slices.ContainsFunc(hosts, func(node string) bool { return problemOn(node) == "" }) {
			for _, node := range hosts {
				found.add(draft.FullName(), name+": "+problemOn(node), node)
			}
		}
	}
	return found.orNil()
}

// complaints has the nodes that name each problem of each assembly.
type complaints map[[2]string][]string

func (c *complaints) add(assembly, problem, node string) {
	if problem == "" {
		return
	}
	if *c == nil {
		*c = complaints{}
	}
	key := [2]string{assembly, problem}
	(*c)[key] = append((*c)[key], node)
}

func (c complaints) orNil() error {
	var lines []string
	for key, nodes := range c {
		slices.Sort(nodes)
		lines = append(lines, fmt.Sprintf("assembly %s cannot start on node %s: %s", key[0], strings.Join(nodes, ", "), key[1]))
	}
	if slices.Sort(lines); len(lines) == 0 {
		return nil
	}
	return nmr.Faultf(codeCannotStart, "%s", strings.Join(lines, "\n"))
}

// await returns once every live node runs its share of the assemblies. The
// second round tells each of the routes that the first one announced.
func (d *Deployer) await(ctx context.Context, names []string) error {
	request := &wirev1.ControlRequest{Report: names, Settled: true}
	answers, err := d.ask(ctx, d.live(), request)
	if err != nil {
		return err
	}
	for _, answer := range answers {
		request.BroadcastOffset = max(request.BroadcastOffset, answer.BroadcastOffset)
	}
	_, err = d.ask(ctx, d.live(), request)
	return err
}

// awaitProviders gives the stand-ins time to take up the replicas that their chosen nodes cannot provide.
func (d *Deployer) awaitProviders(ctx context.Context, assemblies []*assembly.Assembly) {
	ctx, cancel := context.WithTimeout(ctx, 3*standInWait)
	defer cancel()
	for _, a := range assemblies {
		for _, service := range a.Services {
			for ctx.Err() == nil && service.Placement.Replicas > 0 {
				changed, table := d.Bus.Cluster().Changed(), d.Bus.Cluster().Table()
				if len(table.Providers(service.Name)) > 0 || len(matching(service.Placement, live(table))) == 0 {
					break
				}
				select {
				case <-changed:
				case <-ctx.Done():
				}
			}
		}
	}
}
