package routing

import (
	"iter"
	"slices"
	"strings"
)

// State says whether a member may be given new work.
type State uint8

// The states of a member. Failed and departed nodes are not members.
const (
	Live    State = iota // may be chosen
	Overdue              // silent for too long, and not yet declared failed
	Leaving              // finishing its work
)

// String returns the state's name in lower case.
func (s State) String() string {
	switch s {
	case Live:
		return "live"
	case Overdue:
		return "overdue"
	case Leaving:
		return "leaving"
	}
	return "unknown"
}

// Member is a node of the cluster.
type Member struct {
	ID          string
	Incarnation uint64 // new at each join; compare it for equality only
	Address     string
	Labels      map[string]string
	State       State
}

// Table is one node's view of the cluster at one moment. It never changes, and is safe for
// concurrent use. The slices and maps that it returns are shared: do not modify them.
// The zero Table is empty.
type Table struct {
	members []Member
	buckets buckets
	sets    []providers
	owners  map[string]string
}

// providers is a set of nodes, and the part of it that may be chosen.
type providers struct{ all, live []string }

// Members returns every member, this node included, sorted by id.
func (t *Table) Members() []Member { return t.members }

// Member returns the member with the given id.
func (t *Table) Member(id string) (Member, bool) {
	i, ok := slices.BinarySearchFunc(t.members, id, func(m Member, id string) int {
		return strings.Compare(m.ID, id)
	})
	if !ok {
		return Member{}, false
	}
	return t.members[i], true
}

// Providers returns the sorted ids of the [Live] nodes that host service. It does not allocate.
func (t *Table) Providers(service string) []string {
	b, i, ok := t.buckets.find(service)
	if !ok {
		return nil
	}
	return t.sets[t.buckets[b][i].set].live
}

// Endpoints yields every service, in no particular order, with the sorted ids of all the
// nodes that host it, whatever their state.
func (t *Table) Endpoints() iter.Seq2[string, []string] {
	return func(yield func(string, []string) bool) {
		for _, bucket := range &t.buckets {
			for _, r := range bucket {
				if !yield(r.service, t.sets[r.set].all) {
					return
				}
			}
		}
	}
}

// Owner returns the node whose claim on resource stands.
func (t *Table) Owner(resource string) (node string, ok bool) {
	node, ok = t.owners[resource]
	return node, ok
}

// snapshot returns the current table, sharing with the last one whatever has not changed.
func (m *Machine) snapshot() *Table {
	if !m.membersChanged && !m.routes.changed && !m.bids.changed {
		return m.table
	}
	t := *m.table
	if m.membersChanged {
		t.members = make([]Member, 0, len(m.members))
		for _, p := range m.members {
			if p.introduced {
				t.members = append(t.members, Member{p.Node, p.Incarnation, p.address, p.labels, p.state()})
			}
		}
	}
	if m.membersChanged || m.routes.changed {
		t.buckets, t.sets = m.routes.publish(m.membersChanged, func(node string) bool {
			return m.byID[node].state() == Live
		})
	}
	if m.bids.changed {
		t.owners = m.bids.publish()
	}
	m.table, m.membersChanged = &t, false
	return m.table
}
