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
