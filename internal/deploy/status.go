package deploy

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/esbnode/esbnode/internal/assembly"
	"github.com/esbnode/esbnode/internal/registry"
	"github.com/esbnode/esbnode/pkg/nmr"
	"github.com/esbnode/esbnode/pkg/routing"
	esbnodev1 "github.com/esbnode/esbnode/proto/esbnode/v1"
	wirev1 "github.com/esbnode/esbnode/proto/esbnode/wire/v1"
)

// reportWait is how long a list waits for the nodes' reports.
const reportWait = 5 * time.Second

func (d *Deployer) live() []routing.Member { return live(d.Bus.Cluster().Table()) }

// ask puts a request to every live node, and fails if one of them names a problem.
// It returns how far the furthest had read the broadcast topic.
func (d *Deployer) ask(ctx context.Context, request *wirev1.ControlRequest) (offset int64, err error) {
	answers, err := d.Bus.AskAll(ctx, d.live(), request)
	nodes := map[string][]string{}
	for _, node := range slices.Sorted(maps.Keys(answers)) {
		offset = max(offset, answers[node].BroadcastOffset)
		for _, status := range answers[node].Statuses {
			if status.Problem != "" {
				problem := status.Assembly + "\x00" + status.Problem
				nodes[problem] = append(nodes[problem], node)
			}
		}
	}
	var lines []string
	for _, key := range slices.Sorted(maps.Keys(nodes)) {
		name, problem, _ := strings.Cut(key, "\x00")
		lines = append(lines, fmt.Sprintf("assembly %s cannot start on node %s: %s", name, strings.Join(nodes[key], ", "), problem))
	}
	switch {
	case len(lines) > 0:
		return 0, nmr.Faultf(codeCannotStart, "%s", strings.Join(lines, "\n"))
	case err != nil:
		return 0, nmr.Errorf(nmr.CodeUnavailable, "%v", err)
	}
	return offset, nil
}

// await returns once every live node runs its share of the assemblies. The
// second round tells each of the routes that the first one announced.
func (d *Deployer) await(ctx context.Context, names []string) error {
	offset, err := d.ask(ctx, &wirev1.ControlRequest{Report: names, Settled: true})
	if err == nil {
		_, err = d.ask(ctx, &wirev1.ControlRequest{Report: names, Settled: true, BroadcastOffset: offset})
	}
	return err
}

// Assemblies says how the assemblies of a namespace, or of all, stand on the live nodes.
func (d *Deployer) Assemblies(ctx context.Context, namespace string) []*esbnodev1.Assembly {
	ctx, cancel := context.WithTimeout(ctx, reportWait)
	defer cancel()
	view, members := d.Registry.View(), d.live()
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(view.Assemblies)), func(name string) bool {
		return namespace != "" && view.Assemblies[name].Namespace != namespace
	})
	answers, _ := d.Bus.AskAll(ctx, members, &wirev1.ControlRequest{Report: names}) // silence is listed as a problem
	statuses := map[string]map[string]*wirev1.ControlResponse_Status{}
	for _, name := range names {
		statuses[name] = map[string]*wirev1.ControlResponse_Status{}
	}
	for node, answer := range answers {
		for _, status := range answer.Statuses {
			statuses[status.Assembly][node] = status
		}
	}
	list := make([]*esbnodev1.Assembly, len(names))
	for i, name := range names {
		list[i] = describe(view, name, members, statuses[name])
	}
	return list
}

func describe(view *registry.View, name string, members []routing.Member, statuses map[string]*wirev1.ControlResponse_Status) *esbnodev1.Assembly {
	revision := view.Assemblies[name]
	a := &esbnodev1.Assembly{
		Namespace: revision.Namespace, Name: revision.Name, Revision: revision.Number, State: "ready",
		AppliedAt: timestamppb.New(time.UnixMilli(revision.AppliedUnixMillis)),
	}
	failed := false
	for _, member := range members {
		switch status := statuses[member.ID]; {
		case status == nil:
			a.Problems = append(a.Problems, fmt.Sprintf("node %s gave no report", member.ID))
		case status.Problem != "":
			a.Problems, failed = append(a.Problems, fmt.Sprintf("node %s: %s", member.ID, status.Problem)), true
		case status.Revision < revision.Number:
			a.Problems = append(a.Problems, fmt.Sprintf("node %s is starting it", member.ID))
		}
	}
	if view.LastGood(name) != nil && !revision.Deleting {
		a.Problems = append(a.Problems, "the update is not confirmed: if no apply is under way, apply it again")
	}
	if revision.Assembly != nil {
		for _, problem := range unplaced(revision.Assembly, members) {
			a.Problems = append(a.Problems, problem.Message)
		}
	}
	switch {
	case revision.Deleting:
		a.State = "deleting"
	case failed:
		a.State = "failed"
	case len(a.Problems) > 0:
		a.State = "starting"
	}
	return a
}

// unplaced names the units whose placement none of the members matches.
func unplaced(a *assembly.Assembly, members []routing.Member) (problems []assembly.Problem) {
	check := func(name string, placement assembly.Placement, at assembly.Position) {
		if len(matching(placement, members)) == 0 {
			problems = append(problems, assembly.Problem{At: at, Message: name + " waits for a live node that matches its placement"})
		}
	}
	for _, service := range a.Services {
		check("service "+service.Name, service.Placement, service.At)
	}
	for i, inbound := range a.Inbounds {
		check(inboundName(a, i), inbound.Placement, inbound.At)
	}
	return problems
}

func inboundName(a *assembly.Assembly, i int) string {
	return fmt.Sprintf("inbound %d (%s)", i+1, a.Inbounds[i].Component)
}
