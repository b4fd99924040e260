package routing

import "time"

// Kind says what an [Event] announces. Its values are those on the wire.
type Kind int32

// The kinds of event, with the fields of [Event] that each adds to the header.
const (
	KindJoin          Kind = iota + 1 // Address, Labels, Leaving; asks every peer for an answer
	KindAnswer                        // as a join, with all services in Names, Claims and Roster
	KindAlive                         // Names: peers from which the sender needs an answer
	KindEndpointsUp                   // Names: services
	KindEndpointsDown                 // Names: services
	KindRouteFailed                   // Names: services that the sender was called for and lacks
	KindClaim                         // Names: resources
	KindRelease                       // Names: resources
	KindFailed                        // Subject has been silent since its LastAlive
	KindLeaving                       // asks every peer to stop sending, and to confirm
	KindConfirm                       // the sender has stopped sending to Subject
	KindLeft                          // the sender's last event
)

// Event is one record of the log. A machine keeps parts of the events that pass through it,
// so they must not be modified.
type Event struct {
	Kind Kind

	// The header, set in every event.
	Node        string
	Incarnation uint64
	Born        int64         // the log's end when the process started; the later process keeps an id
	Seq         uint64        // counts the incarnation's events from 1, which shows repeats and gaps
	Seen        int64         // the next offset that the sender had to read
	Lease       time.Duration // how long after sending an alive the sender may act on its claims

	Address string
	Labels  map[string]string
	Leaving bool
	Names   []string
	Claims  map[string]int64 // the offset of each claim that the sender has not released
	Roster  []Peer           // every member, the sender too; empty while the sender cannot be sure
	Subject Peer
}

// Peer names one incarnation of a node, and the offset of its last known sign of life.
type Peer struct {
	Node        string
	Incarnation uint64
	Born        int64
	LastAlive   int64
}

// replaces reports whether p is a later holder of a node id than q.
func (p Peer) replaces(q Peer) bool {
	if p.Born != q.Born {
		return p.Born > q.Born
	}
	return p.Incarnation > q.Incarnation
}
