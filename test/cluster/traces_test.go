package cluster

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/esbnode/esbnode/pkg/nmr"
)

// A trace is the provider's move, then the consumer's, then the provider's again. Calls have 17, and sends the other two.
var legalCalls = map[nmr.Pattern][]string{
	nmr.RobustInOnly: {"done", "error", "fault done", "fault error"},
	nmr.InOut:        {"error", "out done", "out error", "fault done", "fault error"},
	nmr.InOptionalOut: {
		"done", "error", "out done", "out error", "fault done", "fault error", "out fault done", "out fault error",
	},
}

// In each of these, the last move is illegal.
var illegalCalls = map[nmr.Pattern][]string{
	nmr.RobustInOnly:  {"out", "fault fault", "done done", "error done"},
	nmr.InOut:         {"done", "out fault", "fault fault", "error error"},
	nmr.InOptionalOut: {"fault fault", "out fault fault", "done fault", "error done"},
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

// players make the moves that a request's body lists.
type players struct {
	heard sync.Map // of channels, by message id
	sends tally
}

func (p *players) provide(_ context.Context, _ place, x *nmr.Exchange) (*nmr.Message, error) {
	moves := strings.Fields(string(x.In.Body))
	if heard, calling := p.heard.Load(x.In.ID); calling {
		x.OnClose(func(_ context.Context, verdict error) error {
			heard.(chan string) <- nameOf(nil, verdict)
			_, err := move(moves[len(moves)-1])
			return err
		})
	} else {
		p.sends.add(moves[0])
	}
	return move(moves[0])
}

// play returns each move as the other side saw it.
func (p *players) play(t *testing.T, channel *nmr.Channel, pattern nmr.Pattern, trace string) string {
	t.Helper()
	moves, heard := strings.Fields(trace), make(chan string, 1)
	x := &nmr.Exchange{Pattern: pattern, To: address("player"), In: &nmr.Message{ID: nmr.NewID(), Body: []byte(trace)}}
	p.heard.Store(x.In.ID, heard)
	answer := nameOf(channel.Begin(t.Context(), x))
	if len(moves) == 1 {
		return answer
	}
	_, verdict := move(moves[1])
	last := nameOf(nil, x.Close(t.Context(), verdict))
	switch {
	case len(moves) == 3:
		return answer + " " + receive(t, heard) + " " + last
	case last == "refused":
		if x.Listening() {
			must(t, x.Close(t.Context(), nil))
			equal(t, "the close after a refused one", receive(t, heard), "done")
		}
		return answer + " refused"
	}
	failsWith(t, x.Close(t.Context(), nil), nmr.CodeIllegalMove)
	return answer + " " + receive(t, heard)
}

func TestAll19TracesAreCarriedAndNoOthers(t *testing.T) {
	for name, consumer := range map[string]string{"locally": "b", "across nodes": "a"} {
		t.Run(name, func(t *testing.T) {
			var p players
			r := newRig(t, p.provide)
			r.Start("a", "b").Apply("a", document("traces", `
  services:
    - {name: player, probe: {}, placement: {labels: {node: b}}, retry: {attempts: 2, backoff: 1ms}, breaker: {failures: 1000}}`))
			channel := r.Node(consumer).Channel()
			for pattern, traces := range legalCalls {
				for _, trace := range traces {
					equal(t, pattern.String(), p.play(t, channel, pattern, trace), trace)
				}
				for _, trace := range illegalCalls[pattern] {
					legal := trace[:strings.LastIndex(trace, " ")+1]
					equal(t, pattern.String()+": "+trace, p.play(t, channel, pattern, trace), legal+"refused")
				}
			}

			// The queue is the consumer of an in-only exchange: done commits it, and an error retries it.
			r.send(consumer, "player", "done", "error", "fault", "out")
			ends := map[string]string{}
			for _, letter := range r.awaitLetters("a", 3) {
				ends[letter.MessageId] = fmt.Sprint(letter.Cause.Kind, " ", letter.Cause.Code, " ", letter.Attempts)
			}
			equal(t, "dead letters", ends, map[string]string{"error": "error internal 2", "fault": "fault no 1", "out": "error illegal-move 1"})
			p.sends.awaitAll(t, "done")
			equal(t, "attempts", p.sends.all(), map[string]int{"done": 1, "error": 2, "fault": 1, "out": 1})
		})
	}
}
