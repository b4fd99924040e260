package nmr_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/esbnode/esbnode/pkg/nmr"
)

// sleeping is a provider that ignores its context.
func sleeping(d time.Duration) nmr.Handler {
	return func(ctx context.Context, x *nmr.Exchange) (*nmr.Message, error) {
		time.Sleep(d)
		return echo(ctx, x)
	}
}

// waiting is a provider that waits on a context derived from its own.
func waiting(ctx context.Context, _ *nmr.Exchange) (*nmr.Message, error) {
	derived, cancel := context.WithCancel(ctx)
	defer cancel()
	<-derived.Done()
	return nil, derived.Err()
}

func TestTheSoonerDeadlineHolds(t *testing.T) {
	for _, c := range []struct{ consumer, endpoint, want time.Duration }{
		{time.Second, time.Minute, time.Second},
		{time.Minute, time.Second, time.Second},
		{time.Hour, 0, nmr.DefaultTimeout},
	} {
		synctest.Test(t, func(t *testing.T) {
			began := time.Now()
			_, channel := node(nmr.Limits{}, nmr.Endpoint{Service: stock.Name, Timeout: c.endpoint,
				Handler: func(ctx context.Context, x *nmr.Exchange) (*nmr.Message, error) {
					deadline, _ := ctx.Deadline()
					equal(t, "the provider's deadline", deadline.Sub(began), c.want)
					return waiting(ctx, x)
				}})
			ctx, cancel := context.WithTimeout(t.Context(), c.consumer)
			defer cancel()
			_, err := channel.Call(ctx, stock, &nmr.Message{})
			failsWith(t, err, nmr.CodeDeadline, "no answer in time")
			equal(t, "the wait", time.Since(began), c.want)
		})
	}
}

func TestACancelReachesTheProvider(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(time.Second, cancel)
		_, err := serving(waiting).Call(ctx, stock, &nmr.Message{})
		failsWith(t, err, nmr.CodeCancelled, "stopped waiting")

		_, err = serving(func(context.Context, *nmr.Exchange) (*nmr.Message, error) {
			t.Error("a cancelled call was delivered")
			return nil, nil
		}).Call(ctx, stock, &nmr.Message{})
		failsWith(t, err, nmr.CodeCancelled, "stopped waiting")
	})
}

func TestALateReplyIsDroppedButALateSendIsDone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		channel := serving(sleeping(time.Hour))
		_, err := channel.Call(t.Context(), stock, &nmr.Message{})
		failsWith(t, err, nmr.CodeDeadline, "no answer in time")
		must(t, channel.Send(t.Context(), stock, &nmr.Message{}))
	})
}

func TestAProvidersContextHasNoValuesAndEndsWithTheDelivery(t *testing.T) {
	type key struct{}
	for _, waitedOn := range []bool{false, true} {
		var kept context.Context
		channel := serving(func(ctx context.Context, x *nmr.Exchange) (*nmr.Message, error) {
			if kept = ctx; waitedOn {
				ctx.Done()
			}
			return x.In, ctx.Err()
		})
		_, err := channel.Call(context.WithValue(t.Context(), key{}, "secret"), stock, &nmr.Message{})
		must(t, err)
		equal(t, "the consumer's value", kept.Value(key{}), nil)
		equal(t, "afterwards", kept.Err(), context.Canceled)
		<-kept.Done()
	}
}
