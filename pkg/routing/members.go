package routing

import (
	"slices"
	"strings"
	"time"
)

type member struct {
	Peer
	address string
	labels  map[string]string
	seq     uint64 // of its latest event

	introduced bool // its join or an answer has been read, so it is in the table
	synced     bool // we hold all its endpoints and claims

	lease    time.Duration
	heardAt  time.Duration
	missed   int // our echoes since its last alive
	overdue  bool
	ended    bool          // its process is known to be gone, so it stays overdue
	noticeAt time.Duration // when to announce its failure, if it is overdue

	leaving    bool
	quiesced   bool // we have stopped sending to it
	confirmDue bool // and have yet to say so
	confirmed  bool // it has stopped sending to us
}

func (p *member) state() State {
	switch {
	case p.overdue || !p.introduced:
		return Overdue
	case p.leaving:
		return Leaving
	}
	return Live
}

func (m *Machine) all(ok func(*member) bool) bool {
	return !slices.ContainsFunc(m.members, func(p *member) bool { return !ok(p) })
}

// admit returns the member that who is, adding it if it is new and dropping the one that it
// replaces. It returns nil for an incarnation that is gone or has been replaced.
func (m *Machine) admit(who Peer) *member {
	old := m.byID[who.Node]
	switch {
	case old != nil && old.Incarnation == who.Incarnation:
		return old
	case m.gone.has(who.Incarnation), old != nil && !who.replaces(old.Peer):
		return nil
	case old == m.self:
		m.loseAll()
		m.stopped, m.pulse.freshUntil = true, m.now
		m.report(Superseded, m.self)
		return nil
	case old != nil:
		m.drop(old)
	}
	p := &member{Peer: who, heardAt: m.now, lease: m.cfg.lease()}
	m.members = slices.Insert(m.members, m.position(p.Node), p)
	m.byID[p.Node] = p
	return p
}

func (m *Machine) drop(p *member) {
	m.routes.replace(p.Node, nil)
	m.bids.replace(p.Node, nil)
	i := m.position(p.Node)
	m.members = slices.Delete(m.members, i, i+1)
	delete(m.byID, p.Node)
	m.gone.add(p.Incarnation)
	m.touch()
}

func (m *Machine) position(id string) int {
	i, _ := slices.BinarySearchFunc(m.members, id, func(p *member, id string) int {
		return strings.Compare(p.Node, id)
	})
	return i
}

// graveyard remembers the latest incarnations to have ended, so that their late events are
// ignored. One that has been forgotten comes back only until it is found overdue.
type graveyard []uint64

const graveyardSize = 1024

func (g *graveyard) add(incarnation uint64) {
	if len(*g) == graveyardSize {
		*g = slices.Delete(*g, 0, 1)
	}
	*g = append(*g, incarnation)
}

func (g *graveyard) has(incarnation uint64) bool { return slices.Contains(*g, incarnation) }
