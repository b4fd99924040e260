package routing

import (
	"maps"
	"slices"
	"time"
)

const (
	answersPerInterval = 10 // newcomers that arrive together share an answer
	maxLacked          = 64 // services in one route-failed event, of which there is one an interval
)

// unsent is what this node has yet to say. It holds intentions, not events, so it does not
// grow while the log is away.
type unsent struct {
	events []Event // being returned by Outbox

	services    map[string]bool // came up, or went down
	servicesSeq uint64          // of the latest event about them
	releases    []string
	claimsSeq   uint64 // of the latest claim or release
	lacked      []string
	lackedAt    time.Duration
	answer      bool
	answerAt    time.Duration
	leaving     bool
	confirms    bool
}

func (u *unsent) note(services []string, up bool) {
	for _, service := range services {
		if u.services == nil {
			u.services = map[string]bool{}
		}
		if _, undone := u.services[service]; undone {
			delete(u.services, service)
		} else {
			u.services[service] = up
		}
	}
}

// SetServices gives the whole list of services that this node hosts. Its own table changes
// at once, and the difference is announced.
func (m *Machine) SetServices(services []string) {
	up, down := m.routes.replace(m.cfg.ID, services)
	m.unsent.note(up, true)
	m.unsent.note(down, false)
}

// RouteFailed tells peers, at a limited rate, that this node does not host service.
func (m *Machine) RouteFailed(service string) {
	if u := &m.unsent; len(u.lacked) < maxLacked && !slices.Contains(u.lacked, service) {
		u.lacked = append(u.lacked, service)
	}
}

// Outbox returns the events that are due. Append them in order, trying until the log has
// them all, and only then call it again.
func (m *Machine) Outbox(now time.Duration) []Event {
	m.advance(now)
	m.reconcile()
	switch {
	case m.stopped:
	case m.quitting:
		if m.idle() {
			m.send(Event{Kind: KindLeft})
			m.stopped = true
		}
	case m.seq == 0:
		m.pulse.awaited, m.pulse.sentAt = m.send(m.introduction(KindJoin)), m.now
	case !m.joined():
		m.sendAlive()
	default:
		m.sendAlive()
		m.sendNotices()
		m.sendLeaving()
		m.sendServices()
		m.sendLacked()
		m.sendAnswer()
		m.sendClaims()
		m.sendConfirms()
	}
	events := m.unsent.events
	m.unsent.events = nil
	return events
}

func (m *Machine) send(e Event) (seq uint64) {
	m.seq++
	e.Node, e.Incarnation, e.Born = m.self.Node, m.self.Incarnation, m.self.Born
	e.Seq, e.Seen, e.Lease = m.seq, m.next, m.cfg.lease()
	m.unsent.events = append(m.unsent.events, e)
	return m.seq
}

func (m *Machine) introduction(kind Kind) Event {
	return Event{Kind: kind, Address: m.cfg.Address, Labels: m.cfg.Labels, Leaving: m.self.leaving}
}

func (m *Machine) sendLeaving() {
	if m.unsent.leaving {
		m.send(Event{Kind: KindLeaving})
		m.unsent.leaving = false
	}
}

func (m *Machine) sendServices() {
	u := &m.unsent
	if u.services == nil {
		return
	}
	var up, down []string
	for _, service := range slices.Sorted(maps.Keys(u.services)) {
		if u.services[service] {
			up = append(up, service)
		} else {
			down = append(down, service)
		}
	}
	if len(up) > 0 {
		u.servicesSeq = m.send(Event{Kind: KindEndpointsUp, Names: up})
	}
	if len(down) > 0 {
		u.servicesSeq = m.send(Event{Kind: KindEndpointsDown, Names: down})
	}
	u.services = nil
}

func (m *Machine) sendLacked() {
	u := &m.unsent
	if len(u.lacked) == 0 || m.now < u.lackedAt {
		return
	}
	lacked := slices.DeleteFunc(u.lacked, func(service string) bool { return m.routes.hosts(m.cfg.ID, service) })
	if len(lacked) > 0 {
		m.send(Event{Kind: KindRouteFailed, Names: lacked})
		u.lackedAt = m.now + m.cfg.AliveInterval
	}
	u.lacked = nil
}

// sendAnswer waits for our claims and releases to come back, since it gives their offsets.
func (m *Machine) sendAnswer() {
	u := &m.unsent
	if !u.answer || m.now < u.answerAt || m.self.seq < u.claimsSeq || len(u.releases) > 0 {
		return
	}
	e := m.introduction(KindAnswer)
	e.Names, e.Claims = m.routes.hosted(m.cfg.ID), maps.Clone(m.bids.byNode[m.cfg.ID])
	if m.settled() {
		for _, p := range m.members {
			e.Roster = append(e.Roster, p.Peer)
		}
	}
	m.send(e)
	u.answer, u.answerAt = false, m.now+m.cfg.AliveInterval/answersPerInterval
	m.reconfirm()
}

// reconfirm repeats our confirmations, for a leaving peer that may have missed them.
func (m *Machine) reconfirm() {
	for _, p := range m.members {
		p.confirmDue = p.quiesced
	}
	m.unsent.confirms = true
}

func (m *Machine) sendConfirms() {
	if !m.unsent.confirms {
		return
	}
	for _, p := range m.members {
		if p.confirmDue {
			m.send(Event{Kind: KindConfirm, Subject: p.Peer})
			p.confirmDue = false
		}
	}
	m.unsent.confirms = false
}
