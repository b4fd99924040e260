package componenttest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/esbnode/esbnode/pkg/components"
	"github.com/esbnode/esbnode/pkg/nmr"
)

// toy is a small component that keeps the contract, but for one named defect.
type toy struct {
	defect string
	// over releases what a defect left hanging.
	over <-chan struct{}

	mu    sync.Mutex
	doors []*door
	// closed is shared by all units, as it should not be.
	closed atomic.Bool
}

type toySettings struct {
	Greeting string `json:"greeting" doc:"What to say." required:"true"`
}

var errToy = errors.New("broken on purpose")

func newToy(t *testing.T, defect string) *toy { return &toy{defect: defect, over: t.Context().Done()} }

func (y *toy) has(defect string) bool { return y.defect == defect }

func (y *toy) hangIf(defect string) {
	if y.has(defect) {
		<-y.over
	}
}

func (y *toy) component() components.Component {
	c := components.Component{
		Name:    "toy",
		Service: components.Describe("Greets.", y.service),
		Inbound: components.Describe("Passes on knocks.", y.inbound),
	}
	switch y.defect {
	case "malformed schema":
		c.Service.Schema = json.RawMessage(`{"type": "thing"}`)
	case "other schema":
		c.Service.Schema = json.RawMessage(`{"type": "array"}`)
	case "bare field":
		c.Service.Schema = json.RawMessage(`{"$defs": {"d": {"items": {"oneOf": [{"properties": {"deep": {}}}]}}}}`)
	case "no summary":
		c.Service.Summary = ""
	case "refusing check":
		c.Service.Check = func(_ json.RawMessage, r *components.Report) { r.Problem("", "never") }
	case "malformed reference":
		c.Service.Check = func(_ json.RawMessage, r *components.Report) { r.Refer("/to", "A B") }
	}
	return c
}

func (y *toy) serviceCase() ServiceCase {
	return ServiceCase{
		Settings: `{"greeting": "hello"}`,
		Request:  &nmr.Message{Body: []byte("ask"), Headers: map[string][]string{"A": {"1"}}},
		Blocking: &nmr.Message{Operation: "wait"},
		Check:    expectHello,
	}
}

func (y *toy) inboundCase() InboundCase {
	return InboundCase{Settings: `{"greeting": "hello"}`, Trigger: y.knock, Check: expectHello}
}

func expectHello(m *nmr.Message) error {
	if string(m.Body) != "hello" {
		return fmt.Errorf("got %q", m.Body)
	}
	return nil
}

func (y *toy) message(s toySettings) *nmr.Message {
	if y.has("wrong body") {
		return &nmr.Message{Body: []byte("bye")}
	}
	return &nmr.Message{Body: []byte(s.Greeting)}
}

func (y *toy) service(deploying context.Context, d components.Deployment, s toySettings) (*components.Unit, error) {
	var starts, stops, busy atomic.Int32
	serve := func(ctx context.Context, in *nmr.Message) (*nmr.Message, error) {
		switch {
		case in.Operation == "wait" && !y.has("never blocks"):
			y.hangIf("deaf")
			<-ctx.Done()
		case y.has("needs start") && starts.Load() == 0, y.has("dies at stop") && stops.Load() > 0,
			y.has("keeps deploy context") && deploying.Err() != nil, y.has("shared state") && y.closed.Load():
			return nil, errToy
		case y.has("one at a time"):
			defer busy.Add(-1)
			if busy.Add(1) > 1 {
				return nil, errToy
			}
			time.Sleep(quiet)
		case y.has("writes body"):
			in.Body[0] = 'x'
		case y.has("writes header"):
			in.Headers["A"][0] = "2"
		case y.has("leaks in serve"):
			go y.hangIf(y.defect)
		}
		return y.message(s), nil
	}
	chatter := func(defect string) {
		if y.has(defect) {
			time.AfterFunc(quiet/4, func() { _ = d.Channel.Send(context.Background(), nmr.Address{Name: peerName}, &nmr.Message{}) })
		}
	}
	chatter("eager")
	go y.hangIf("leaks in deploy")
	u := &components.Unit{
		Serve: nmr.Simple(serve),
		Start: func(context.Context) error {
			if starts.Add(1) > 1 && y.has("starts once") {
				return errToy
			}
			return nil
		},
		Stop: func(context.Context) error {
			stops.Add(1)
			chatter("lingers")
			return nil
		},
		Undeploy: func(context.Context) error {
			if y.has("undeploy needs start") && starts.Load() == 0 {
				panic(errToy)
			}
			y.closed.Store(true)
			return nil
		},
	}
	switch y.defect {
	case "always replies":
		u.Serve = func(ctx context.Context, x *nmr.Exchange) (*nmr.Message, error) { return serve(ctx, x.In) }
	case "never replies":
		u.Serve = func(context.Context, *nmr.Exchange) (*nmr.Message, error) { return nil, nil }
	case "no serve":
		u.Serve = nil
	case "no unit":
		u = nil
	}
	return u, nil
}

// door is an inbound unit. A knock goes to the one that opened last.
type door struct {
	enter    func(context.Context) error
	visitors sync.WaitGroup
}

func (y *toy) knock(ctx context.Context) error {
	y.mu.Lock()
	if len(y.doors) == 0 {
		y.mu.Unlock()
		return errors.New("nobody is in")
	}
	d := y.doors[len(y.doors)-1]
	d.visitors.Add(1)
	y.mu.Unlock()
	defer d.visitors.Done()
	return d.enter(ctx)
}

func (y *toy) inbound(_ context.Context, d components.Deployment, s toySettings) (*components.Unit, error) {
	aborted, abort := context.WithCancel(context.Background())
	this := &door{enter: func(ctx context.Context) error {
		x := &nmr.Exchange{Pattern: d.Target.Pattern, To: d.Target.To, In: y.message(s)}
		x.In.Operation = d.Target.Operation
		switch y.defect {
		case "only calls":
			x.Pattern = nmr.InOut
		case "no operation":
			x.In.Operation = ""
		case "one id":
			x.In.ID = "same"
		case "stop aborts":
			ctx = aborted
		}
		_, err := d.Channel.Begin(ctx, x)
		if x.Listening() && !y.has("never closes") {
			return x.Close(ctx, nil)
		}
		return err
	}}
	stopped := false
	open := func(context.Context) error {
		y.mu.Lock()
		defer y.mu.Unlock()
		if !stopped || !y.has("starts once") {
			y.doors = append(y.doors, this)
		}
		go y.hangIf("leaks in start")
		return nil
	}
	shut := func(ctx context.Context) error {
		y.mu.Lock()
		if stopped = true; !y.has("lingers") {
			y.doors = slices.DeleteFunc(y.doors, func(other *door) bool { return other == this || y.has("shared state") })
		}
		y.mu.Unlock()
		idle := make(chan struct{})
		go func() { this.visitors.Wait(); close(idle) }()
		switch y.defect {
		case "stop hurries":
			return nil
		case "stop aborts":
			abort()
			time.Sleep(2 * quiet)
		case "deaf":
			<-idle
		}
		select {
		case <-idle:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	if y.has("eager") {
		_ = open(aborted)
	}
	go y.hangIf("leaks in deploy")
	return &components.Unit{Start: open, Stop: shut, Undeploy: func(context.Context) error { abort(); return nil }}, nil
}
