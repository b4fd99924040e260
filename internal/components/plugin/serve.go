package plugin

import (
	"context"
	"errors"
	"time"

	"github.com/esbnode/esbnode/internal/link"
	"github.com/esbnode/esbnode/pkg/nmr"
)

// patience is how long an exchange waits for a busy plugin, before the bus may
// try another node. It leaves the plugin nearly all of the exchange's time.
func patience(ctx context.Context) time.Duration {
	if deadline, ok := ctx.Deadline(); ok {
		return max(min(time.Until(deadline)/10, time.Second), 1)
	}
	return time.Second
}

// serve hands an exchange to the least busy instance.
func (u *unit) serve(ctx context.Context, x *nmr.Exchange) (*nmr.Message, error) {
	for {
		i := u.pick()
		if i == nil {
			return nil, refusal(nmr.CodeNotFound, "plugin %s has just gone", u.plugin)
		}
		to := x.To
		reply, err := i.Begin(ctx, u.id, x, patience(ctx))
		x.To = to
		i.exchanges.Done()
		switch {
		case errors.Is(err, link.ErrNotSent):
			continue
		case errors.Is(err, link.ErrNoCredit):
			return nil, refusal(nmr.CodeOverloaded, "plugin %s is at its limit of %d exchanges at once", u.plugin, i.Granted)
		case errors.Is(err, link.ErrCutOff), errors.Is(err, context.DeadlineExceeded) && i.silent.Load():
			failure := nmr.Errorf(nmr.CodeOutcomeUnknown, "plugin %s went away before it answered", u.plugin)
			failure.Crashed = true
			return nil, failure
		}
		return reply, err
	}
}

func (u *unit) pick() (best *instance) {
	u.mu.RLock()
	defer u.mu.RUnlock()
	for _, i := range u.instances {
		if i.usable() && (best == nil || i.Load() <= best.Load()) {
			best = i
		}
	}
	if best != nil {
		best.exchanges.Add(1)
	}
	return best
}

func refusal(code, format string, args ...any) *nmr.Failure {
	failure := nmr.Errorf(code, format, args...)
	failure.Refused = true
	return failure
}
