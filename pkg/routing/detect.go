package routing

import (
	"math"
	"slices"
	"time"
)

const (
	// After a gap in its own echoes a node accuses nobody for graceFactor times as long, up
	// to maxGrace: what held it up may hold its peers for longer.
	graceFactor = 8
	maxGrace    = 10 * time.Second

	// An alive that has not come back after this many leases may have been lost by the log.
	// By then, peers that can read have declared us failed, and ignore another.
	resendLeases = 10

	// forGood is the last alive of a notice that no straggling alive can make void.
	forGood = math.MaxInt64
)

// pulse tracks this node's own alives, by whose echoes it measures its peers' silence.
type pulse struct {
	awaited    uint64 // seq of the alive in flight, or 0
	sentAt     time.Duration
	echoAt     time.Duration
	freshUntil time.Duration
	graceUntil time.Duration
	noticeAt   time.Duration // no notice is due before this
}

func (m *Machine) nextAlive() time.Duration {
	if m.pulse.awaited != 0 {
		return m.pulse.sentAt + resendLeases*m.cfg.lease()
	}
	return m.pulse.sentAt + m.cfg.AliveInterval
}

func (m *Machine) applyAlive(p *member, offset int64, e *Event) {
	p.LastAlive, p.heardAt, p.missed = offset, m.now, 0
	if p.overdue && !p.ended {
		p.overdue = false
		m.touch()
	}
	if slices.Contains(e.Names, m.cfg.ID) {
		m.unsent.answer = true
	}
	if p == m.self && e.Seq == m.pulse.awaited {
		m.echo()
	}
}

// echo renews our lease, and counts one more missed alive against every peer.
func (m *Machine) echo() {
	if !m.fresh() {
		m.duties.stale = true
	}
	if gap := m.now - m.pulse.echoAt - m.cfg.AliveInterval; gap > m.cfg.AliveInterval {
		m.pulse.graceUntil = max(m.pulse.graceUntil, m.now+min(graceFactor*gap, maxGrace))
	}
	m.pulse.awaited, m.pulse.echoAt = 0, m.now
	if !m.quitting {
		m.pulse.freshUntil = m.pulse.sentAt + m.cfg.lease()
	}
	m.aloneAt = min(m.aloneAt, m.now+answerWait)

	// Grace is counted in echoes too, or a log that is always slow would hide every failure.
	limit := m.cfg.MissedAlives
	if m.now < m.pulse.graceUntil {
		limit += int(maxGrace / m.cfg.AliveInterval)
	}
	for _, p := range m.members {
		if p == m.self || p.overdue {
			continue
		}
		// The peer's own lease must be over too, and it may have other settings than ours.
		if p.missed++; p.missed >= limit && m.pulse.sentAt-p.heardAt >= p.lease {
			m.suspect(p)
		}
	}
}

func (m *Machine) suspect(p *member) {
	p.overdue = true
	p.noticeAt = m.now + noticeWait(m.cfg.NoticeWait, len(m.members), m.cfg.Rand.Float64())
	m.pulse.noticeAt = min(m.pulse.noticeAt, p.noticeAt)
	m.touch()
}

// Terminated says that the process of a peer's incarnation is known to have ended, as from
// whoever runs it. Its failure is announced at once, since no lease of its can matter any more.
func (m *Machine) Terminated(now time.Duration, node string, incarnation uint64) {
	m.advance(now)
	if p := m.byID[node]; p != nil && p != m.self && p.Incarnation == incarnation && !p.ended {
		p.overdue, p.ended, p.noticeAt, m.pulse.noticeAt = true, true, m.now, m.now
		m.touch()
	}
}

// noticeWait turns u, uniform in [0, 1), into a wait whose density grows as e^(λt/longest).
// With λ = ln(nodes-1) + 1, about one node of any number draws a short wait, and its notice
// reaches the others before they send theirs.
func noticeWait(longest time.Duration, nodes int, u float64) time.Duration {
	lambda := math.Log(float64(nodes-1)) + 1
	return time.Duration(float64(longest) * math.Log1p(u*math.Expm1(lambda)) / lambda)
}

// sendNotices announces the failure of the overdue peers whose wait is over.
func (m *Machine) sendNotices() {
	if m.now < m.pulse.noticeAt || !m.fresh() {
		return
	}
	m.pulse.noticeAt = never
	for _, p := range m.members {
		if !p.overdue {
			continue
		}
		if p.noticeAt <= m.now {
			accused := p.Peer
			if p.ended {
				accused.LastAlive = forGood
			}
			m.send(Event{Kind: KindFailed, Subject: accused})
			p.noticeAt = never
		}
		m.pulse.noticeAt = min(m.pulse.noticeAt, p.noticeAt)
	}
}

func (m *Machine) sendAlive() {
	if m.now < m.nextAlive() {
		return
	}
	e := Event{Kind: KindAlive}
	for _, p := range m.members {
		if !p.synced {
			e.Names = append(e.Names, p.Node)
		}
	}
	m.pulse.awaited, m.pulse.sentAt = m.send(e), m.now
}
