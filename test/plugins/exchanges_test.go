//go:build unix

package plugins

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/esbnode/esbnode/pkg/nmr"
)

func TestMessagesCrossWhole(t *testing.T) {
	inEachLanguage(t, func(t *testing.T, p puppet) {
		r := newRig(t, p.install(t, t.TempDir()))
		r.Start("a").Apply("a", app(""))
		in := &nmr.Message{
			ID: "m", Body: []byte(strings.Repeat("\x00\xff345678", 1<<20-1)), ContentType: "x/y", Operation: "echo", Key: "é", Priority: 9,
			Properties:  nmr.Properties{"s": nmr.String("é"), "l": nmr.Long(590518626939830271), "d": nmr.Double(2), "b": nmr.Bool(false)},
			Headers:     map[string][]string{"X-Two": {"\xff", "b"}},
			Attachments: []nmr.Attachment{{Name: "n", ContentType: "a/b", Data: []byte{0}}},
		}
		out, err := r.Node("a").Channel().Call(t.Context(), subject, in)
		must(t, err)
		equal(t, "the reply is the request", reflect.DeepEqual(out, in), true)
	})
}

func TestAHandlersMistakesCostOnlyItsExchange(t *testing.T) {
	inEachLanguage(t, func(t *testing.T, p puppet) {
		r := newRig(t, p.install(t, t.TempDir()))
		r.Start("a").Apply("a", app(""))
		before := r.who("a")
		_, err := r.tryCall("a", "panic", "")
		failsWith(t, err, nmr.CodeInternal, "on purpose")
		_, err = r.tryCall("a", "oversize", "")
		failsWith(t, err, nmr.CodeTooLarge)
		_, err = r.tryCall("a", "call", "absent")
		failsWith(t, err, nmr.CodeNotFound, "default/absent")
		_, err = r.tryCall("a", "call", "s")
		failsWith(t, err, nmr.CodeTooDeep, "32 nested calls")
		equal(t, "the process", r.who("a"), before)
	})
}

func TestACancelReachesWhatThePluginCalled(t *testing.T) {
	inEachLanguage(t, func(t *testing.T, p puppet) {
		r := newRig(t, p.install(t, t.TempDir()))
		r.Start("a").Apply("a", app(""))
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		go r.Node("a").Channel().Call(ctx, subject, &nmr.Message{ID: "m", Operation: "call", Body: []byte("waiter")}) //nolint:errcheck // it is cancelled
		r.awaitSeen("m")
		cancel()
		equal(t, "what ended it", r.awaitSeen("released"), "context canceled")
	})
}

func TestEveryTraceCrossesToAPlugin(t *testing.T) {
	verdicts := map[string]error{"done": nil, "error": errors.New("broken"), "fault": nmr.Faultf("no", "no")}
	nameOf := func(out *nmr.Message, err error) string {
		switch {
		case out != nil:
			return "out"
		case err == nil:
			return "done"
		case nmr.AsFailure(err).Code == nmr.CodeIllegalMove:
			return "refused"
		}
		return string(nmr.AsFailure(err).Kind)
	}
	inEachLanguage(t, func(t *testing.T, p puppet) {
		r := newRig(t, p.install(t, t.TempDir()))
		r.Start("a").Apply("a", app("breaker: {failures: 100}, retry: {attempts: 2, backoff: 1ms}"))
		play := func(pattern nmr.Pattern, trace string) string {
			moves := strings.Fields(trace)
			x := &nmr.Exchange{Pattern: pattern, To: subject, In: &nmr.Message{ID: nmr.NewID(), Operation: "moves", Body: []byte(trace)}}
			seen := []string{nameOf(r.Node("a").Channel().Begin(t.Context(), x))}
			if len(moves) > 1 {
				last := nameOf(nil, x.Close(t.Context(), verdicts[moves[1]]))
				seen = append(seen, r.awaitSeen(x.In.ID), last)
			}
			return strings.Join(seen[:len(moves)], " ")
		}
		for pattern, traces := range map[nmr.Pattern][]string{
			nmr.RobustInOnly:  {"done", "error", "fault done", "fault error"},
			nmr.InOut:         {"error", "out done", "out error", "fault done", "fault error"},
			nmr.InOptionalOut: {"done", "error", "out done", "out error", "fault done", "fault error", "out fault done", "out fault error"},
		} {
			for _, trace := range traces {
				equal(t, pattern.String(), play(pattern, trace), trace)
			}
		}
		equal(t, "done for in-out", play(nmr.InOut, "done"), "refused")
		equal(t, "a reply for robust-in-only", play(nmr.RobustInOnly, "out"), "refused")

		for _, move := range []string{"done", "fault", "error"} {
			must(t, r.Node("a").Channel().Send(t.Context(), subject, &nmr.Message{ID: move, Operation: "moves", Body: []byte(move)}))
		}
		await(t, "two dead letters", func() bool { return len(r.letters()) == 2 })
		for _, letter := range r.letters() {
			equal(t, "the letter", fmt.Sprint(letter.Cause.Kind, letter.Attempts), map[string]string{"fault": "fault1", "error": "error2"}[letter.MessageId])
		}
	})
}

func TestAPluginGetsNoMoreThanItsCredit(t *testing.T) {
	inEachLanguage(t, func(t *testing.T, p puppet) {
		r := newRig(t, p.install(t, t.TempDir(), "PUPPET_CONCURRENCY=2"))
		r.Start("a").Apply("a", app("timeout: 5m"))
		ctx, release := context.WithCancel(t.Context())
		defer release()
		for _, id := range []string{"first", "second"} {
			go r.Node("a").Channel().Call(ctx, subject, &nmr.Message{ID: id, Operation: "call", Body: []byte("waiter")}) //nolint:errcheck // it is cancelled
			r.awaitSeen(id)
		}
		_, err := r.tryCall("a", "", "")
		failsWith(t, err, nmr.CodeOverloaded, "limit of 2")
		must(t, r.Node("a").Channel().Send(t.Context(), subject, &nmr.Message{ID: "patient", Operation: "send", Body: []byte("sink")}))
		release()
		r.awaitSeen("patient")
	})
}
