package deploy

import (
	"cmp"
	"slices"
	"time"

	"github.com/esbnode/esbnode/internal/assembly"
	"github.com/esbnode/esbnode/pkg/nmr"
	"github.com/esbnode/esbnode/pkg/routing"
)

// A replica may be missing from a chosen node for standInWait before the next
// node stands in, and from that one for nextWait before the one after it does.
const (
	standInWait = 3 * time.Second
	nextWait    = 500 * time.Millisecond
)

// placer chooses a node's services. Every node ranks the candidates alike, so
// they agree without a word, and a change of members moves few services.
type placer struct {
	self routing.Member
	// candidates are the live members. A node always counts itself, so that
	// its local calls go on while its peers take it for failed.
	candidates []routing.Member
	table      *routing.Table
	now        time.Time
	// missing says until when each missing endpoint is awaited, and earlier what the last round found.
	missing, earlier map[nmr.Address]time.Time
}

// observe begins a round of decisions.
func (p *placer) observe(self routing.Member, table *routing.Table, now time.Time) {
	peers := slices.DeleteFunc(live(table), func(m routing.Member) bool { return m.ID == self.ID })
	*p = placer{
		self: self, candidates: append(peers, self), table: table, now: now,
		missing: map[nmr.Address]time.Time{}, earlier: p.missing,
	}
}

// waiting reports whether time alone could change a decision.
func (p *placer) waiting() bool {
	for _, until := range p.missing {
		if p.now.Before(until) {
			return true
		}
	}
	return false
}

func (p *placer) shareOf(a *assembly.Assembly) share {
	s := eligible(a, p.self.Labels)
	s.services = slices.DeleteFunc(s.services, func(i int) bool {
		service := &a.Services[i]
		return service.Placement.Replicas > 0 && !slices.Contains(p.hostsOf(service), p.self.ID)
	})
	return s
}

// hostsOf passes over the peers that should have provided the service by now.
func (p *placer) hostsOf(service *assembly.Service) []string {
	nodes := matching(service.Placement, p.candidates)
	if service.Placement.Replicas == 0 {
		return nodes
	}
	var hosts []string
	for rank, node := range routing.Rank(service.Name, nodes) {
		wait := standInWait
		if rank >= service.Placement.Replicas {
			wait = nextWait
		}
		if len(hosts) < service.Placement.Replicas && !p.givenUpOn(nmr.Address{Name: service.Name, Node: node}, wait) {
			hosts = append(hosts, node)
		}
	}
	return hosts
}

func (p *placer) givenUpOn(endpoint nmr.Address, wait time.Duration) bool {
	if endpoint.Node == p.self.ID || slices.Contains(p.table.Providers(endpoint.Name), endpoint.Node) {
		return false
	}
	p.missing[endpoint] = cmp.Or(p.earlier[endpoint], p.now.Add(wait))
	return !p.now.Before(p.missing[endpoint])
}

// takenOver reports whether a service that the node has given up needs it no
// longer: a new host provides it, or no node may host it.
func (p *placer) takenOver(service *assembly.Service) bool {
	hosts := p.hostsOf(service)
	return len(matching(service.Placement, p.candidates)) == 0 || !slices.Contains(hosts, p.self.ID) &&
		slices.ContainsFunc(p.table.Providers(service.Name), func(node string) bool { return slices.Contains(hosts, node) })
}
