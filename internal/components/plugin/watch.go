package plugin

import (
	"context"
	"fmt"
	"time"

	"github.com/esbnode/esbnode/internal/link"
	esbnodev1 "github.com/esbnode/esbnode/proto/esbnode/v1"
)

const (
	pingEvery = time.Second
	// A plugin hangs if it leaves this many pings in a row unanswered, or if for stuckPings it
	// finishes no exchange while it sits on a cancelled one. Counting, unlike a
	// deadline, does not blame the plugin for a pause of the node's own.
	missedPings = 5
	stuckPings  = 10
)

// watch ends the session of a plugin that hangs.
func (s *session) watch() {
	ticks := time.NewTicker(pingEvery)
	defer ticks.Stop()
	answered := make(chan struct{}, 1)
	answered <- struct{}{}
	for missed, stuck, finishedBefore := 0, 0, 0; ; {
		select {
		case <-ticks.C:
		case <-s.Done():
			return
		}
		select {
		case <-answered:
			missed = 0
			go func() {
				// Even a failure is a sign of life, or else the session has ended.
				_ = s.Ask(context.Background(), &link.Frame{Kind: &esbnodev1.Frame_Ping_{Ping: &esbnodev1.Frame_Ping{}}})
				answered <- struct{}{}
			}()
		default:
			missed++
		}
		s.silent.Store(missed > 0)
		finished, abandoned := s.Progress()
		if stuck++; abandoned == 0 || finished != finishedBefore {
			stuck, finishedBefore = 0, finished
		}
		switch {
		case missed >= missedPings:
			s.End(fmt.Errorf("it hangs: a ping went unanswered for %s", missedPings*pingEvery))
		case stuck >= stuckPings:
			s.End(fmt.Errorf("it hangs: for %s it finished no exchange, not even %d that were cancelled", stuckPings*pingEvery, abandoned))
		}
	}
}
