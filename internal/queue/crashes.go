package queue

import (
	"context"
	"math"

	"golang.org/x/sync/semaphore"
)

const (
	// A send that was running in suspectCrashes crashes runs alone from then on,
	// so that one more, MaxCrashes, can be laid at its door.
	suspectCrashes = 2
	// MaxCrashes is the count at which a handler should give a send up.
	MaxCrashes = suspectCrashes + 1

	wholeRoom = math.MaxInt32
)

// Suspects keeps a send that has seen suspectCrashes crashes apart from all that have seen any.
// The culprit's first crash may go uncounted, so its count can be lower than a bystander's.
type Suspects struct{ room *semaphore.Weighted }

// NewSuspects returns one with nothing running.
func NewSuspects() *Suspects { return &Suspects{semaphore.NewWeighted(wholeRoom)} }

func (g *Suspects) enter(ctx context.Context, s *Send) error {
	if s.Crashes == 0 {
		return nil
	}
	return g.room.Acquire(ctx, roomFor(s))
}

func (g *Suspects) leave(s *Send) {
	if s.Crashes > 0 {
		g.room.Release(roomFor(s))
	}
}

func roomFor(s *Send) int64 {
	if s.Crashes >= suspectCrashes {
		return wholeRoom
	}
	return 1
}
