package componenttest

import (
	"context"
	"errors"
	"fmt"
	"runtime/pprof"
	"strings"
	"time"

	"github.com/esbnode/esbnode/pkg/nmr"
)

// concurrency is how many exchanges run at once where a scenario asks for many.
const concurrency = 16

// rig is the node of one scenario. Its methods end the scenario at the first
// breach, so they are for the scenario's own goroutine.
type rig struct {
	subject
	// ctx ends with the scenario.
	ctx    context.Context
	cancel context.CancelFunc
	// label marks the goroutines that run the component's code, and so all that they start.
	label string
	units []*unit
	// releases end the exchanges that the scenario is holding up.
	releases []func()
}

type breach struct{ error }

var errPanic = errors.New("panic")

func newRig(s subject) *rig {
	ctx, cancel := context.WithCancel(context.Background())
	return &rig{subject: s, ctx: ctx, cancel: cancel, label: nmr.NewID()}
}

func (r *rig) attempt(play func(*rig)) (err error) {
	defer func() {
		cause := recover()
		if b, ok := cause.(breach); ok {
			err = b.error
		} else if cause != nil {
			panic(cause)
		}
	}()
	play(r)
	return nil
}

func (r *rig) failf(format string, args ...any) { panic(breach{fmt.Errorf(format, args...)}) }

func (r *rig) must(what string, err error) {
	if err != nil {
		r.failf("%s: %w", what, err)
	}
}

// launch runs the component's code in the background, with a context that ends when it returns.
func (r *rig) launch(ctx context.Context, f func(context.Context) error) <-chan error {
	result := make(chan error, 1)
	go pprof.Do(ctx, pprof.Labels("componenttest", r.label), func(ctx context.Context) {
		defer func() {
			if cause := recover(); cause != nil {
				result <- fmt.Errorf("%w: %v", errPanic, cause)
			}
		}()
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		err := f(ctx)
		cancel() // before the scenario goes on
		result <- err
	})
	return result
}

// do runs the component's code, which must succeed in good time.
func (r *rig) do(what string, f func(context.Context) error) {
	r.must(what, await(r, what+" did not return", r.launch(r.ctx, f)))
}

func await[T any](r *rig, complaint string, c <-chan T) (value T) {
	select {
	case value = <-c:
	case <-time.After(r.patience):
		r.failf("%s within %s", complaint, r.patience)
	}
	return value
}

func refute[T any](r *rig, complaint string, c <-chan T) {
	select {
	case <-c:
		r.failf("%s", complaint)
	case <-time.After(quiet):
	}
}

// expectNoGoroutines waits for everything that the component started to end.
func (r *rig) expectNoGoroutines() {
	for deadline := time.Now().Add(r.patience); ; time.Sleep(quiet / 10) {
		var profile strings.Builder
		r.must("listing goroutines", pprof.Lookup("goroutine").WriteTo(&profile, 1))
		var left []string
		for stack := range strings.SplitSeq(profile.String(), "\n\n") {
			if strings.Contains(stack, r.label) {
				left = append(left, stack)
			}
		}
		if len(left) == 0 {
			return
		}
		if time.Now().After(deadline) {
			r.failf("goroutines are left after undeploy:\n%s", strings.Join(left, "\n\n"))
		}
	}
}

func (r *rig) undeployAll() {
	for _, release := range r.releases {
		release()
	}
	for _, u := range r.units {
		u.undeploy()
	}
}
