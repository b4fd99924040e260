package nmr_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/esbnode/esbnode/pkg/nmr"
)

// legal lists each pattern's continuations: the provider's move, the consumer's, the provider's.
var legal = map[nmr.Pattern][]string{
	nmr.InOnly:       {"done", "error"},
	nmr.RobustInOnly: {"done", "error", "fault done", "fault error"},
	nmr.InOut:        {"error", "out done", "out error", "fault done", "fault error"},
	nmr.InOptionalOut: {
		"done", "error", "out done", "out error", "fault done", "fault error", "out fault done", "out fault error",
	},
}

func move(name string) (*nmr.Message, error) {
	switch name {
	case "out":
		return &nmr.Message{}, nil
	case "fault":
		return nil, nmr.Faultf("no", "no")
	case "error":
		return nil, errors.New("broken")
	}
	return nil, nil
}

func nameOf(out *nmr.Message, err error) string {
	switch failure := nmr.AsFailure(err); {
	case out != nil:
		return "out"
	case failure == nil:
		return "done"
	case failure.Code == nmr.CodeIllegalMove:
		return "refused"
	default:
		return string(failure.Kind)
	}
}

// play has both sides try their moves, and returns those that the other side saw.
func play(t *testing.T, pattern nmr.Pattern, answer, closing, last string) string {
	heard := make(chan string, 2)
	channel := serving(func(_ context.Context, x *nmr.Exchange) (*nmr.Message, error) {
		x.OnClose(func(_ context.Context, verdict error) error {
			heard <- nameOf(nil, verdict)
			_, err := move(last)
			return err
		})
		return move(answer)
	})
	x := &nmr.Exchange{Pattern: pattern, To: stock, In: &nmr.Message{}}
	seen := []string{nameOf(channel.Begin(t.Context(), x))}
	_, verdict := move(closing)
	listening := x.Listening()
	closed := nameOf(nil, x.Close(t.Context(), verdict))
	synctest.Wait()
	switch {
	case !listening:
		equal(t, "closing what has ended", closed, "refused")
	case len(heard) == 0:
		seen = append(seen, closed)
		must(t, x.Close(t.Context(), nil)) // a refused move changed nothing
	case closing == "fault":
		seen = append(seen, <-heard, closed)
	default:
		seen = append(seen, <-heard)
	}
	failsWith(t, x.Close(t.Context(), nil), nmr.CodeIllegalMove, "left to close")
	return strings.Join(seen, " ")
}

func TestEveryMoveIsCarriedOrRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		carried := map[string]bool{}
		for pattern, traces := range legal {
			for _, answer := range []string{"out", "fault", "done", "error"} {
				for _, closing := range []string{"fault", "done", "error"} {
					for _, last := range []string{"fault", "done", "error"} {
						moves := []string{answer, closing, last}
						want := expected(traces, moves)
						equal(t, pattern.String()+": "+strings.Join(moves, " "), play(t, pattern, answer, closing, last), want)
						if !strings.HasSuffix(want, "refused") {
							carried[pattern.String()+want] = true
						}
					}
				}
			}
		}
		equal(t, "legal traces", len(carried), 19)
	})
}

// expected cuts moves off where they complete a trace, or leave them all.
func expected(traces, moves []string) string {
	for n := 1; ; n++ {
		sofar := strings.Join(moves[:n], " ")
		if slices.Contains(traces, sofar) {
			return sofar
		}
		if !slices.ContainsFunc(traces, func(trace string) bool { return strings.HasPrefix(trace, sofar) }) {
			return strings.Join(append(slices.Clone(moves[:n-1]), "refused"), " ")
		}
	}
}

func TestAnExchangeBeginsOnceAndWithAMessage(t *testing.T) {
	var channel *nmr.Channel
	channel = serving(func(ctx context.Context, x *nmr.Exchange) (*nmr.Message, error) {
		_, err := channel.Begin(ctx, x)
		failsWith(t, err, nmr.CodeIllegalMove, "already begun")
		failsWith(t, x.Close(ctx, nil), nmr.CodeIllegalMove, "left to close")
		return x.In, nil
	})
	x := &nmr.Exchange{To: stock, In: &nmr.Message{}}
	failsWith(t, x.Close(t.Context(), nil), nmr.CodeIllegalMove, "left to close")
	_, err := channel.Begin(t.Context(), x)
	must(t, err)
	_, err = channel.Begin(t.Context(), x)
	failsWith(t, err, nmr.CodeIllegalMove, "already begun")
	_, err = channel.Call(t.Context(), stock, nil)
	failsWith(t, err, nmr.CodeIllegalMove, "has none")
	_, err = channel.Begin(t.Context(), &nmr.Exchange{Pattern: 4, To: stock, In: x.In})
	failsWith(t, err, nmr.CodeInvalid, "pattern 4")
}

func TestPatternNames(t *testing.T) {
	for pattern := range legal {
		parsed, err := nmr.ParsePattern(pattern.String())
		must(t, err)
		equal(t, "pattern", parsed, pattern)
	}
	if _, err := nmr.ParsePattern("InOut"); err == nil || !strings.Contains(err.Error(), "in-out") {
		t.Errorf("got %v", err)
	}
}

func TestSimpleFitsEveryPattern(t *testing.T) {
	for pattern, want := range map[nmr.Pattern]string{
		nmr.InOut: "out out", nmr.InOnly: "done done", nmr.RobustInOnly: "done done", nmr.InOptionalOut: "out done",
	} {
		var got []string
		for _, answer := range []string{"out", "done"} {
			channel := serving(nmr.Simple(func(context.Context, *nmr.Message) (*nmr.Message, error) { return move(answer) }))
			got = append(got, nameOf(channel.Begin(t.Context(), &nmr.Exchange{Pattern: pattern, To: stock, In: &nmr.Message{}})))
		}
		equal(t, pattern.String(), strings.Join(got, " "), want)
	}
}

func listening(listener nmr.Listener) *nmr.Channel {
	return serving(func(_ context.Context, x *nmr.Exchange) (*nmr.Message, error) {
		x.OnClose(listener)
		return x.In, nil
	})
}

func TestAMissingClosingLegTimesOutAndALateOneIsDropped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		heard, began := make(chan error, 2), time.Now()
		channel := listening(func(_ context.Context, verdict error) error { heard <- verdict; return nil })
		x := &nmr.Exchange{Pattern: nmr.InOptionalOut, To: stock, In: &nmr.Message{}}
		_, err := channel.Begin(t.Context(), x)
		must(t, err)
		failsWith(t, <-heard, nmr.CodeDeadline, "did not close")
		equal(t, "the wait", time.Since(began), nmr.DefaultTimeout)
		failsWith(t, x.Close(t.Context(), nmr.Faultf("no", "no")), nmr.CodeDeadline, "stopped waiting")
		equal(t, "further verdicts", len(heard), 0)
	})
}

func TestCallClosesWithoutWaitingForTheProvider(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		heard := make(chan error)
		channel := listening(func(ctx context.Context, verdict error) error {
			time.Sleep(time.Second)
			heard <- errors.Join(verdict, ctx.Err())
			return nil
		})
		ctx, cancel := context.WithCancel(t.Context())
		_, err := channel.Call(ctx, stock, &nmr.Message{})
		cancel()
		must(t, errors.Join(err, <-heard))
	})
}

func TestPanicsBecomeErrors(t *testing.T) {
	_, err := serving(func(context.Context, *nmr.Exchange) (*nmr.Message, error) { panic("oops") }).Call(t.Context(), stock, &nmr.Message{})
	failsWith(t, err, nmr.CodeInternal, "panicked: oops")

	x := &nmr.Exchange{Pattern: nmr.InOptionalOut, To: stock, In: &nmr.Message{}}
	_, err = listening(func(context.Context, error) error { panic("again") }).Begin(t.Context(), x)
	must(t, err)
	failsWith(t, x.Close(t.Context(), nmr.Faultf("no", "no")), nmr.CodeInternal, "panicked: again")
}
