package routing

import "time"

// Apply takes the log's next event. Offsets must rise, and may skip. Events may be repeated
// at any later offset, and kinds that this version does not know are passed over.
func (m *Machine) Apply(now time.Duration, offset int64, e Event) {
	m.advance(now)
	m.next = offset + 1
	if m.stopped || e.Node == "" {
		return
	}
	// A notice counts whoever sent it and however often: nodes may differ on its sender's
	// standing, and must not differ on its verdict.
	if e.Kind == KindFailed {
		m.applyNotice(e.Subject)
	}
	p := m.admit(Peer{e.Node, e.Incarnation, e.Born, offset})
	if p == nil || e.Seq <= p.seq {
		return
	}
	if e.Seq != p.seq+1 {
		if p == m.self { // the log has lost one of our events
			m.rejoin()
			return
		}
		p.synced = false
	}
	p.seq, p.lease = e.Seq, e.Lease

	switch e.Kind {
	case KindJoin, KindAlive:
		m.applyAlive(p, offset, &e)
	case KindClaim:
		for _, resource := range e.Names {
			m.bids.add(resource, p.Node, offset)
		}
		m.duties.stale = true
	case KindRelease:
		for _, resource := range e.Names {
			m.bids.remove(resource, p.Node)
		}
		m.duties.stale = true
	}
	if p != m.self {
		m.applyFromPeer(p, &e)
	}
}

// applyFromPeer handles the events whose effect on this node does not wait for the log.
func (m *Machine) applyFromPeer(p *member, e *Event) {
	switch e.Kind {
	case KindJoin:
		m.unsent.answer = true
		m.sync(p, e)
	case KindAnswer:
		m.sync(p, e)
		m.applyRoster(e)
	case KindEndpointsUp:
		m.routes.set(p.Node, e.Names, true)
	case KindEndpointsDown, KindRouteFailed:
		m.routes.set(p.Node, e.Names, false)
	case KindLeaving:
		m.applyLeaving(p)
	case KindConfirm:
		if e.Subject.Incarnation == m.self.Incarnation {
			p.confirmed = true
		}
	case KindLeft:
		m.drop(p)
		m.report(PeerLeft, p)
	}
}

// current reports whether e was written after we began to read. An older one may be a late
// repeat, overtaken by events that we never saw.
func (m *Machine) current(e *Event) bool { return e.Seen >= m.start }

// sync takes a peer's whole state from its join or its answer, if we lack any of it.
func (m *Machine) sync(p *member, e *Event) {
	if p.synced || !m.current(e) {
		return
	}
	if !p.introduced {
		m.report(PeerJoined, p)
	}
	p.address, p.labels, p.introduced, p.synced = e.Address, e.Labels, true, true
	m.routes.replace(p.Node, e.Names)
	m.bids.replace(p.Node, e.Claims)
	if e.Leaving {
		m.applyLeaving(p)
	}
	m.touch()
}

// applyRoster tells a newcomer whose answers to wait for.
func (m *Machine) applyRoster(e *Event) {
	if m.rostered || len(e.Roster) == 0 || !m.current(e) {
		return
	}
	for _, who := range e.Roster {
		if who.Node != m.cfg.ID {
			m.admit(who)
		}
	}
	m.rostered, m.duties.stale = true, true
}

func (m *Machine) applyLeaving(p *member) {
	if !p.leaving {
		p.leaving = true
		m.touch()
		m.report(PeerLeaving, p)
	}
}

func (m *Machine) applyNotice(accused Peer) {
	p := m.byID[accused.Node]
	switch {
	case p == nil || p.Incarnation != accused.Incarnation:
	case p.LastAlive > accused.LastAlive: // void: it has spoken since
	case p == m.self:
		m.rejoin()
	case accused.LastAlive == forGood:
		m.drop(p)
		m.report(PeerTerminated, p)
	default:
		m.drop(p)
		m.report(PeerFailed, p)
	}
}
