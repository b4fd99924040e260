package link

import (
	"context"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/esbnode/esbnode/internal/wire"
	"github.com/esbnode/esbnode/pkg/nmr"
	esbnodev1 "github.com/esbnode/esbnode/proto/esbnode/v1"
)

const (
	// maxTakenBytes bounds the other side's requests in hand. Each is charged
	// requestOverhead beside its bytes, so their number is bounded too.
	maxTakenBytes   = 512 << 20
	requestOverhead = 4 << 10
	// At most MaxCredit exchanges wait for a close, each for this long.
	closeWait = 10 * time.Minute
)

// parentKey finds the id of the exchange that a context was made for.
type parentKey struct{ *Link }

// take starts serving a request of the other side, or refuses it.
func (l *Link) take(request *Frame) {
	begin, cost := request.GetBegin(), proto.Size(request)+requestOverhead
	l.mu.Lock()
	if l.life.Err() != nil {
		l.mu.Unlock()
		return
	}
	if l.taken[request.Id] != nil || l.takenBytes+cost > maxTakenBytes || begin != nil && l.begun >= l.Grant {
		l.mu.Unlock()
		// Waiting here to answer is what holds back a side that ignores its credit.
		l.answer(request.Id, failed(nmr.Errorf(nmr.CodeOverloaded,
			"the request repeats an id, or is past the credit of %d or the limit of %d bytes", l.Grant, maxTakenBytes)))
		return
	}
	ctx, cancel := l.contextFor(request)
	l.taken[request.Id] = cancel
	if l.takenBytes += cost; begin != nil {
		l.begun++
	}
	l.serving.Go(func() {
		answer := l.serve(ctx, request)
		cancel()
		l.mu.Lock()
		delete(l.taken, request.Id)
		if begin != nil {
			l.begun--
		}
		l.mu.Unlock()
		l.answer(request.Id, answer)
		l.mu.Lock()
		l.takenBytes -= cost
		l.mu.Unlock()
	})
	l.mu.Unlock()
}

// contextFor lets an exchange descend from its parent. The caller holds l.mu.
func (l *Link) contextFor(request *Frame) (context.Context, context.CancelFunc) {
	ctx := context.Background()
	if parent := l.asked[request.GetBegin().GetParent()]; parent != nil {
		ctx = parent.ctx
	}
	if request.GetBegin() != nil {
		ctx = context.WithValue(ctx, parentKey{l}, request.Id)
	}
	if request.TimeoutMicros > 0 {
		return context.WithTimeout(ctx, time.Duration(request.TimeoutMicros)*time.Microsecond)
	}
	return context.WithCancel(ctx)
}

func (l *Link) cancel(id uint64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if cancel := l.taken[id]; cancel != nil {
		cancel()
	}
}

func (l *Link) answer(id uint64, answer *Answer) {
	l.Tell(&Frame{Id: id, Kind: &esbnodev1.Frame_Answer_{Answer: answer}})
}

func failed(err error) *Answer { return &Answer{Failure: wire.FromFailure(err)} }

func (l *Link) serve(ctx context.Context, request *Frame) *Answer {
	switch {
	case request.GetBegin() != nil:
		return l.serveExchange(ctx, request.Id, request.GetBegin())
	case request.GetClose() != nil:
		return failed(l.serveClose(ctx, request.GetClose()))
	case l.Request != nil:
		return failed(l.Request(ctx, request))
	}
	return failed(Unknown())
}

// Unknown is the failure for a request of a kind that this side does not serve.
func Unknown() error { return nmr.Errorf(nmr.CodeInvalid, "this kind of request is not known here") }

func (l *Link) serveExchange(ctx context.Context, id uint64, begin *esbnodev1.Frame_Begin) *Answer {
	x := &nmr.Exchange{Pattern: wire.ToPattern(begin.Pattern), In: wire.ToMessage(begin.Message), Trace: wire.ToTrace(begin.Trace)}
	reply, err := l.Serve(ctx, begin.Unit, begin.To, x)
	answer := failed(err)
	if answer.Reply = wire.FromMessage(reply); x.To.Node != "" {
		answer.ServedBy = x.To.String()
	}
	answer.Listening = x.Listening() && l.listen(id, x)
	return answer
}

// listening is an exchange whose provider waits for the other side's verdict.
type listening struct {
	x     *nmr.Exchange
	timer *time.Timer
}

func (w *listening) giveUp() {
	if w.timer != nil {
		w.timer.Stop()
	}
	_ = w.x.Close(context.Background(), nmr.Errorf(nmr.CodeDeadline, "no verdict came")) // an error is always legal here
}

func (l *Link) listen(id uint64, x *nmr.Exchange) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	waiting := &listening{x: x}
	if l.life.Err() != nil || len(l.listening) >= MaxCredit {
		waiting.giveUp()
		return false
	}
	l.listening[id] = waiting
	waiting.timer = time.AfterFunc(closeWait, func() {
		if l.unlisten(id) != nil {
			waiting.giveUp()
		}
	})
	return true
}

func (l *Link) unlisten(id uint64) *listening {
	l.mu.Lock()
	defer l.mu.Unlock()
	defer delete(l.listening, id)
	return l.listening[id]
}

func (l *Link) serveClose(ctx context.Context, closing *esbnodev1.Frame_Close) error {
	waiting := l.unlisten(closing.Exchange)
	if waiting == nil {
		return nmr.Errorf(nmr.CodeIllegalMove, "the provider is not waiting for a verdict on exchange %d", closing.Exchange)
	}
	var verdict error
	if closing.Verdict != nil {
		verdict = wire.ToFailure(closing.Verdict)
	}
	waiting.timer.Stop()
	err := waiting.x.Close(ctx, verdict)
	if waiting.x.Listening() { // the move was illegal
		waiting.giveUp()
	}
	return err
}
