package routing

import (
	"math"
	"time"
)

const (
	never = time.Duration(math.MaxInt64)

	// answerWait is how long a newcomer listens before it concludes that it is alone.
	answerWait = 750 * time.Millisecond
)

// Machine is one node's share of the membership protocol. It is not safe for concurrent use.
// After any call, call [Machine.Tick].
type Machine struct {
	cfg     Config
	now     time.Duration
	changes []Change

	// The log.
	start int64  // where reading began
	next  int64  // the next offset to read
	seq   uint64 // of our latest event

	// The cluster.
	self           *member
	members        []*member // sorted by id, self included
	byID           map[string]*member
	gone           graveyard
	routes         routes
	bids           bids
	table          *Table
	membersChanged bool

	// This node's progress.
	rostered  bool          // we know of every member: a peer listed them, or we have read the whole log
	aloneAt   time.Duration // when to stop waiting for a roster
	settledAt time.Duration // when the lease of any member that we do not know of has run out
	ready     bool
	quitting  bool
	stopped   bool

	pulse  pulse
	unsent unsent
	duties duties
}

// Update is what a driver acts on.
type Update struct {
	// Table is the same pointer as last time if nothing in it has changed.
	Table *Table
	// Changes are to be handled in order, and before FreshUntil is made known.
	Changes     []Change
	Incarnation uint64
	// FreshUntil is when this node must stop acting on its claims, unless an echo comes first.
	FreshUntil time.Duration
	// Wake is when to call Tick and Outbox again, if nothing happens sooner.
	Wake time.Duration
	// Ready says that this node has read its own join and heard its peers.
	Ready bool
	// Announced says that the latest SetServices has come back from the log.
	Announced bool
	// Confirmed says that this node is leaving and that every peer has stopped sending to it.
	Confirmed bool
}

// Change is something that a driver must do, or may want to report.
type Change struct {
	Kind        ChangeKind
	Name        string // a node's id, or a resource
	Incarnation uint64 // of that node
}

// ChangeKind says what a [Change] is.
type ChangeKind uint8

// The kinds of change.
const (
	PeerJoined     ChangeKind = iota + 1 // it is in the table
	PeerLeaving                          // stop sending to it, then call [Machine.Confirm]
	PeerLeft                             // it is out of the table, at its own word
	PeerFailed                           // it is out of the table, at a peer's word or ours
	PeerTerminated                       // the same, after a [Machine.Terminated] on some node
	Rejoined                             // this node is starting over as a new incarnation
	Superseded                           // a later process has this node's id; the machine has stopped
	WorkAcquired                         // start the work; call [Machine.Done] when it ends, for any reason
	WorkRecalled                         // finish what is in flight, and end it
	WorkLost                             // end it without further effects
)

// New returns a machine that will read the log from end, the log's end at a time before now.
func New(cfg Config, now time.Duration, end int64) (*Machine, error) {
	cfg, err := cfg.withDefaults()
	if err != nil {
		return nil, err
	}
	// A rejoin counts up from the first incarnation, so leave it room.
	me := Peer{Node: cfg.ID, Incarnation: cfg.Rand.Uint64() >> 1, Born: end}
	self := &member{Peer: me, address: cfg.Address, labels: cfg.Labels, introduced: true, synced: true}
	m := &Machine{
		cfg:     cfg,
		now:     now,
		self:    self,
		members: []*member{self},
		byID:    map[string]*member{cfg.ID: self},
		routes:  newRoutes(),
		bids:    bids{byResource: map[string][]bid{}, byNode: map[string]map[string]int64{}},
		table:   &Table{},
		duties:  duties{active: map[string]*duty{}, wake: never},
	}
	m.readFrom(end)
	m.incarnate()
	return m, nil
}

// Tick lets time pass, and returns what has followed from every call since the last Tick.
func (m *Machine) Tick(now time.Duration) Update {
	m.advance(now)
	m.reconcile()
	u := Update{
		Table:       m.snapshot(),
		Changes:     m.changes,
		Incarnation: m.self.Incarnation,
		FreshUntil:  m.pulse.freshUntil,
		Wake:        never,
		Ready:       m.ready,
		Announced:   m.joined() && len(m.unsent.services) == 0 && m.self.seq >= m.unsent.servicesSeq,
		Confirmed:   m.self.leaving && m.confirmed(),
	}
	m.changes = nil
	for _, t := range [...]time.Duration{
		m.aloneAt, m.settledAt, m.pulse.freshUntil, m.nextAlive(), m.pulse.noticeAt,
		m.unsent.answerAt, m.unsent.lackedAt, m.duties.wake,
	} {
		if t > m.now {
			u.Wake = min(u.Wake, t)
		}
	}
	return u
}

// Skip tells the machine that the log no longer holds its next offset, and that reading goes
// on from end. Routes stay in the table while the node joins again and checks them.
func (m *Machine) Skip(now time.Duration, end int64) {
	m.advance(now)
	for _, p := range m.members {
		if end < m.next { // a new log, whose offsets do not compare with the old one's
			p.Born = 0
		}
		p.LastAlive, p.synced = end, p == m.self
	}
	m.readFrom(end)
	m.rejoin()
}

// Leave announces that this node is leaving. It goes on with its work, and takes no more.
func (m *Machine) Leave() {
	if !m.self.leaving {
		m.self.leaving, m.unsent.leaving = true, true
		m.touch()
	}
}

// Confirm answers a [PeerLeaving]: this node has stopped sending to that peer.
func (m *Machine) Confirm(node string, incarnation uint64) {
	if p := m.byID[node]; p != nil && p.Incarnation == incarnation {
		p.quiesced, p.confirmDue, m.unsent.confirms = true, true, true
	}
}

// Quit gives up all work as lost. Once that has ended, Outbox returns this node's last event.
func (m *Machine) Quit() {
	m.quitting, m.pulse.freshUntil = true, m.now
	m.loseAll()
}

func (m *Machine) readFrom(end int64) {
	m.start, m.next = end, end
	m.rostered, m.ready = end == 0, false
	m.settledAt = m.now + m.cfg.lease()
}

// incarnate forgets whatever the previous incarnation had said or had been told.
func (m *Machine) incarnate() {
	m.seq, m.self.seq, m.aloneAt = 0, 0, never
	m.pulse = pulse{freshUntil: m.now, noticeAt: never, echoAt: m.now, graceUntil: m.pulse.graceUntil}
	m.unsent = unsent{}
	m.unsent.note(m.routes.hosted(m.cfg.ID), true)
	for _, p := range m.members {
		p.confirmed = false
		if p.overdue {
			m.suspect(p)
		}
	}
	m.reconfirm()
	m.touch()
}

func (m *Machine) rejoin() {
	m.loseAll()
	m.bids.replace(m.cfg.ID, nil)
	m.gone.add(m.self.Incarnation)
	m.self.Incarnation++
	m.incarnate()
	m.report(Rejoined, m.self)
}

// advance comes before anything else that looks at the time, so that a late echo cannot
// revive claims whose lease has run out.
func (m *Machine) advance(now time.Duration) {
	before := m.now
	m.now = max(before, now)
	passed := func(t time.Duration) bool { return before < t && t <= m.now }
	if passed(m.pulse.freshUntil) {
		m.loseAll()
	}
	if passed(m.settledAt) || passed(m.duties.wake) {
		m.duties.stale = true
	}
	if !m.ready && m.joined() && (m.rostered || m.now >= m.aloneAt) &&
		m.all(func(p *member) bool { return p.synced || p.overdue }) {
		m.ready, m.duties.stale = true, true
	}
}

func (m *Machine) joined() bool { return m.self.seq > 0 }

func (m *Machine) fresh() bool { return m.now < m.pulse.freshUntil }

// settled reports whether we know of every node that may be acting on a claim.
func (m *Machine) settled() bool { return m.rostered || m.now >= m.settledAt }

func (m *Machine) confirmed() bool {
	return m.ready && m.all(func(p *member) bool { return p.confirmed || p == m.self })
}

// touch notes a change among the members.
func (m *Machine) touch() { m.membersChanged, m.duties.stale = true, true }

func (m *Machine) report(kind ChangeKind, p *member) {
	m.changes = append(m.changes, Change{kind, p.Node, p.Incarnation})
}
