package nmr

import (
	"context"
	"sync/atomic"
	"time"
)

// Exchange is one conversation between a consumer and a provider. Each side has
// its own, and uses it from one goroutine at a time.
type Exchange struct {
	Pattern Pattern
	// To is where the exchange goes. The provider, and the consumer once it is
	// answered, find the endpoint that it resolved to.
	To Address
	// In is the request.
	In *Message
	// Depth counts the calls that are waiting, this one included, and Hops the
	// sends that led here. A [Channel] sets both.
	Depth, Hops int
	// Trace is the span that the exchange belongs to: for a provider, that of its own work. A
	// consumer that leaves it empty goes on with the trace of the exchange that it is serving.
	Trace Trace

	begun    bool
	answer   leg
	listener Listener
}

// Handler is a provider. It returns a reply, a [Failure] or any other error, or
// nil and nil for done; an answer that the pattern does not allow becomes an
// error. It is called concurrently, and must return soon after ctx ends.
type Handler func(ctx context.Context, x *Exchange) (*Message, error)

// Simple makes a provider that need not care about patterns. Its reply is
// dropped where the pattern has none, and made empty where one is required.
func Simple(serve func(ctx context.Context, in *Message) (*Message, error)) Handler {
	return func(ctx context.Context, x *Exchange) (*Message, error) {
		out, err := serve(ctx, x.In)
		switch {
		case err != nil || !x.Pattern.allows(legOut):
			return nil, err
		case out == nil && !x.Pattern.allows(legDone):
			return &Message{}, nil
		}
		return out, nil
	}
}

// Listener hears how the consumer closed an exchange: verdict is nil for done,
// and otherwise a [Failure]. Its result answers a fault, nil meaning done, and
// is ignored otherwise.
type Listener func(ctx context.Context, verdict error) error

// OnClose is for a provider that wants to hear the consumer's verdict on its
// reply or fault. The listener is then called exactly once, with a deadline
// error if no verdict comes within the endpoint's timeout.
func (x *Exchange) OnClose(listen Listener) { x.listener = listen }

// Listening reports whether the provider is waiting for [Exchange.Close].
func (x *Exchange) Listening() bool { return x.listener != nil }

// Close is the consumer's move after a reply or a fault: nil for done, or an
// error. Neither waits for the provider. In an in-optional-out exchange a reply
// may also be met with a fault, and Close then returns the provider's last
// word, nil meaning done. Any other move is refused and changes nothing.
func (x *Exchange) Close(ctx context.Context, verdict error) error {
	failure := AsFailure(verdict)
	closing := legOf(nil, failure)
	switch {
	case !x.answer.needsClosing():
		return Errorf(CodeIllegalMove, "the exchange has no reply or fault left to close")
	case !x.Pattern.allowsClosing(x.answer, closing):
		return Errorf(CodeIllegalMove, "the %s pattern does not let a consumer meet %s with %s", x.Pattern, x.answer, closing)
	}
	listen := x.listener
	x.answer, x.listener = legDone, nil
	if listen == nil {
		return nil
	}
	if closing != legFault {
		go listen.hear(context.WithoutCancel(ctx), failure) //nolint:errcheck // only a fault is answered
		return nil
	}
	last := listen.hear(ctx, failure)
	if legOf(nil, last) == legFault {
		return Errorf(CodeIllegalMove, "a fault cannot be met with a fault: %v", last)
	}
	return last.orNil()
}

// settle records the provider's answer.
func (x *Exchange) settle(out *Message, failure *Failure) (*Message, error) {
	if x.answer = legOf(out, failure); !x.answer.needsClosing() {
		x.listener = nil
	}
	return out, failure.orNil()
}

func (l Listener) hear(ctx context.Context, verdict *Failure) (last *Failure) {
	defer func() {
		if cause := recover(); cause != nil {
			last = Errorf(CodeInternal, "the provider panicked: %v", cause)
		}
	}()
	return AsFailure(l(ctx, verdict.orNil()))
}

// within returns a listener that passes on only the first verdict, and gives
// its own if none comes in time.
func (l Listener) within(timeout time.Duration, x *Exchange) Listener {
	var heard atomic.Bool
	pass := func(ctx context.Context, verdict error) error {
		if heard.Swap(true) {
			return Errorf(CodeDeadline, "the provider stopped waiting for a verdict after %s", timeout)
		}
		s := newScope(ctx, timeout, x)
		defer s.end()
		return l.hear(s, AsFailure(verdict)).orNil()
	}
	timer := time.AfterFunc(timeout, func() {
		_ = pass(context.Background(), Errorf(CodeDeadline, "the consumer did not close the exchange within %s", timeout))
	})
	return func(ctx context.Context, verdict error) error {
		timer.Stop()
		return pass(ctx, verdict)
	}
}

// orNil avoids an error that holds a nil pointer.
func (f *Failure) orNil() error {
	if f == nil {
		return nil
	}
	return f
}
