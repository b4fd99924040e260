package queue

import (
	"context"
	"testing"
	"testing/synctest"
	"time"
)

func TestWhoMayRunBesideASuspect(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, c := range []struct {
			running, next int
			together      bool
		}{{suspectCrashes, 0, true}, {suspectCrashes, 1, false}, {1, suspectCrashes, false}, {1, 1, true}} {
			suspects := NewSuspects()
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			must(t, suspects.enter(ctx, &Send{Crashes: c.running}))
			if err := suspects.enter(ctx, &Send{Crashes: c.next}); (err == nil) != c.together {
				t.Errorf("%+v: got %v", c, err)
			}
			cancel()
		}
	})
}
