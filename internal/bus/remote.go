package bus

import (
	"context"
	"errors"
	"time"

	"github.com/esbnode/esbnode/internal/kafka"
	"github.com/esbnode/esbnode/internal/wire"
	"github.com/esbnode/esbnode/pkg/nmr"
	"github.com/esbnode/esbnode/pkg/routing"
	wirev1 "github.com/esbnode/esbnode/proto/esbnode/wire/v1"
)

const (
	// travelTime is allowed on top of a service's timeout, so that its own deadline error can come back.
	travelTime = time.Second
	// lastRepliesWait bounds the wait for what a departed peer wrote before it went.
	lastRepliesWait = 500 * time.Millisecond
)

// remote is a conversation with an endpoint on another node.
type remote struct {
	bus     *Bus
	peer    peer
	service string
	serial  uint64
	timeout time.Duration
}

// callRemote makes one attempt at a call through a peer's queue.
func (b *Bus) callRemote(ctx context.Context, target nmr.Address, timeout time.Duration, x *nmr.Exchange) (*nmr.Message, error) {
	r := &remote{bus: b, peer: peer{node: target.Node}, service: target.Name, timeout: timeout + travelTime}
	ctx, cancel := context.WithTimeout(ctx, r.timeout)
	defer cancel()
	answers, failure := r.begin(ctx, x)
	if failure != nil {
		return nil, failure
	}
	reply, failure := r.await(ctx, answers)
	if failure != nil {
		return nil, failure
	}
	x.To = target
	if reply.Listening {
		x.OnClose(r.close)
	}
	if failure = wire.ToFailure(reply.Failure); failure != nil {
		failure.Refused = reply.Refused
		return nil, failure
	}
	return wire.ToMessage(reply.Out), nil
}

func (r *remote) begin(ctx context.Context, x *nmr.Exchange) (<-chan answer, *nmr.Failure) {
	b := r.bus
	b.posting.RLock()
	defer b.posting.RUnlock()
	member, known := b.cluster.Table().Member(r.peer.node)
	if !known || member.State != routing.Live && r.service != controlService {
		return nil, refusal(nmr.CodeNotFound, r.service, "node %s takes no more calls", r.peer.node)
	}
	if b.kafka.Failing(b.queueOf(r.peer.node).Calls()) {
		return nil, refusal(nmr.CodeUnavailable, r.service, "Kafka is not taking calls for node %s", r.peer.node)
	}
	r.peer.incarnation = member.Incarnation
	answers := r.expect()
	deadline, _ := ctx.Deadline()
	r.post(deadline, &wirev1.Envelope{Content: &wirev1.Envelope_Call{Call: &wirev1.Call{
		Origin: r.origin(), Incarnation: member.Incarnation, Service: r.service,
		Pattern: wire.FromPattern(x.Pattern), Message: wire.FromMessage(x.In),
		DeadlineUnixMicros: deadline.UnixMicro(), Depth: uint32(x.Depth), Hops: uint32(x.Hops), Trace: wire.FromTrace(x.Trace),
	}}})
	return answers, nil
}

// close passes the consumer's verdict on. Only a fault is answered.
func (r *remote) close(ctx context.Context, verdict error) error {
	ctx, cancel := context.WithTimeout(ctx, r.timeout)
	defer cancel()
	deadline, _ := ctx.Deadline()
	closing := &wirev1.Close{Origin: r.origin(), Verdict: wire.FromFailure(verdict)}
	envelope := &wirev1.Envelope{Content: &wirev1.Envelope_Close{Close: closing}}
	if !isFault(closing) {
		r.post(deadline, envelope)
		return nil
	}
	answers := r.expect()
	r.post(deadline, envelope)
	reply, failure := r.await(ctx, answers)
	if failure == nil {
		failure = wire.ToFailure(reply.Failure)
	}
	if failure != nil {
		return failure
	}
	return nil
}

func isFault(closing *wirev1.Close) bool { return closing.Verdict.GetKind() == string(nmr.KindFault) }

func (r *remote) origin() *wirev1.Origin {
	return &wirev1.Origin{Node: r.bus.node, Process: r.bus.waiting.process, Serial: r.serial}
}

func (r *remote) expect() (answers <-chan answer) {
	r.serial, answers = r.bus.waiting.add(r.peer, r.serial)
	// watchPeers may have looked just before.
	if !r.peer.in(r.bus.cluster.Table()) {
		r.bus.waiting.settle(r.serial, answer{failure: cutOff(r.peer)})
	}
	return answers
}

func (r *remote) post(deadline time.Time, envelope *wirev1.Envelope) {
	serial := r.serial
	r.bus.post(r.bus.queueOf(r.peer.node).Calls(), nil, envelope, deadline, func(err error) {
		// After any other error the peer may have the call, and its reply may yet come.
		if errors.Is(err, kafka.ErrNotStored) && time.Now().Before(deadline) {
			r.bus.waiting.settle(serial, answer{failure: notStored(r.service, err)})
		}
	})
}

func (r *remote) await(ctx context.Context, answers <-chan answer) (*wirev1.Reply, *nmr.Failure) {
	var a answer
	select {
	case a = <-answers:
	case <-r.bus.life.Done():
		a.failure = nmr.Errorf(nmr.CodeOutcomeUnknown, "node %s stopped while it waited for the answer", r.bus.node)
	case <-ctx.Done():
		a.failure = nmr.AsFailure(ctx.Err())
		if a.failure.Code == nmr.CodeCancelled {
			cancel := &wirev1.Envelope_Cancel{Cancel: &wirev1.Cancel{Origin: r.origin()}}
			r.post(time.Now().Add(r.timeout), &wirev1.Envelope{Content: cancel})
		}
	}
	if a.failure != nil {
		r.bus.waiting.settle(r.serial, answer{})
		a.failure.Service = r.service
	}
	return a.reply, a.failure
}

func cutOff(p peer) *nmr.Failure {
	return nmr.Errorf(nmr.CodeOutcomeUnknown, "node %s went away before it answered", p.node)
}

// watchPeers ends the waits on a peer as soon as it has failed or left.
func (b *Bus) watchPeers(ctx context.Context) error {
	for {
		changed := b.cluster.Changed()
		if stranded := b.waiting.stranded(b.cluster.Table()); len(stranded) > 0 {
			// The news of its going can overtake its last replies.
			reading, cancel := context.WithTimeout(ctx, lastRepliesWait)
			_ = b.replies.CatchUp(reading)
			cancel()
			for serial, gone := range stranded {
				if b.waiting.settle(serial, answer{failure: cutOff(gone)}) {
					b.metrics.cutOff.Add(1)
				}
			}
		}
		select {
		case <-changed:
		case err := <-b.cluster.Fatal():
			return err
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
