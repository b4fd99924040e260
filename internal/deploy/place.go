package deploy

import (
	"bytes"
	"slices"

	"github.com/esbnode/esbnode/internal/assembly"
	"github.com/esbnode/esbnode/pkg/routing"
)

// share is the part of an assembly that one node runs.
type share struct {
	*assembly.Assembly
	// services and inbounds are indexes into the assembly's.
	services, inbounds []int
}

// same compares sources rather than revisions, so that a rollback leaves alone what still runs.
func (s share) same(other share) bool {
	return s.Assembly != nil && other.Assembly != nil && slices.Equal(s.services, other.services) &&
		(s.Assembly == other.Assembly || bytes.Equal(s.Source, other.Source))
}

// eligible returns all of the assembly that a node with these labels could come to run.
func eligible(a *assembly.Assembly, labels map[string]string) share {
	s := share{Assembly: a}
	for i, service := range a.Services {
		if service.Placement.Matches(labels) {
			s.services = append(s.services, i)
		}
	}
	for i, inbound := range a.Inbounds {
		if inbound.Placement.Matches(labels) {
			s.inbounds = append(s.inbounds, i)
		}
	}
	return s
}

// shareOf returns what the node is to run among these candidates, itself included.
func shareOf(a *assembly.Assembly, node routing.Member, candidates []routing.Member) share {
	s := eligible(a, node.Labels)
	s.services = slices.DeleteFunc(s.services, func(i int) bool {
		service := &a.Services[i]
		return service.Placement.Replicas > 0 && !slices.Contains(hostsOf(service, candidates), node.ID)
	})
	return s
}

// hostsOf returns the candidates that are to host the service. Every node
// comes to the same answer, and a change of members moves few services.
func hostsOf(service *assembly.Service, candidates []routing.Member) []string {
	hosts := matching(service.Placement, candidates)
	if replicas := service.Placement.Replicas; replicas > 0 && replicas < len(hosts) {
		return routing.Rank(service.Name, hosts)[:replicas]
	}
	return hosts
}

func matching(placement assembly.Placement, members []routing.Member) (nodes []string) {
	for _, member := range members {
		if placement.Matches(member.Labels) {
			nodes = append(nodes, member.ID)
		}
	}
	return nodes
}

func live(table *routing.Table) []routing.Member {
	return slices.DeleteFunc(slices.Clone(table.Members()), func(m routing.Member) bool { return m.State != routing.Live })
}

// candidates returns the live members. A node always counts itself, so that
// its local calls go on while its peers take it for failed.
func candidates(table *routing.Table, self routing.Member) []routing.Member {
	return append(slices.DeleteFunc(live(table), func(m routing.Member) bool { return m.ID == self.ID }), self)
}

// takenOver reports whether a service that the node has given up needs it no
// longer: a new host provides it, or it has none.
func takenOver(service *assembly.Service, self routing.Member, table *routing.Table) bool {
	hosts := hostsOf(service, candidates(table, self))
	return len(hosts) == 0 || !slices.Contains(hosts, self.ID) &&
		slices.ContainsFunc(table.Providers(service.Name), func(node string) bool { return slices.Contains(hosts, node) })
}
