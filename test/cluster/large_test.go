package cluster

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/esbnode/esbnode/pkg/nmr"
	esbnodev1 "github.com/esbnode/esbnode/proto/esbnode/v1"
)

// A service's share of memory holds fewer of these than it takes to open the breaker.
func TestAnOutageBuriesNoLargeSends(t *testing.T) {
	for _, mib := range []int{1, 8} {
		t.Run(fmt.Sprint(mib, "MiB"), func(t *testing.T) {
			var seen tally
			var mended atomic.Bool
			r := newRig(t, func(ctx context.Context, at place, x *nmr.Exchange) (*nmr.Message, error) {
				if !mended.Load() {
					return nil, nmr.Errorf("http-500", "the backend answered 500")
				}
				return seen.record(ctx, at, x)
			})
			r.Start("a").Apply("a", service("retry: {attempts: 6, backoff: 500ms}, breaker: {failures: 5, cooldown: 50ms}"))
			_, err := r.admin("a").Pause(t.Context(), &esbnodev1.PauseRequest{Service: "s"})
			must(t, err)
			ids := numbered("m", 6)
			for _, id := range ids {
				must(t, r.Node("a").Channel().Send(t.Context(), address("s"), &nmr.Message{ID: id, Body: make([]byte, mib<<20)}))
			}
			_, err = r.admin("a").Resume(t.Context(), &esbnodev1.ResumeRequest{Service: "s"})
			must(t, err)
			await(t, "the breaker to open", func() bool { return r.metric("a", "esbnode_breaker_open") == 1 })
			if buried := len(r.letters("a")); buried > 0 {
				t.Fatalf("%d sends became dead letters before the breaker opened", buried)
			}
			mended.Store(true)
			seen.awaitOnceEach(t, ids...)
		})
	}
}
