package queue

import (
	"math/rand/v2"
	"sync"

	"golang.org/x/sync/semaphore"

	wirev1 "github.com/esbnode/esbnode/proto/esbnode/wire/v1"
)

// Process is what the readers of one process share.
type Process struct {
	id   uint64
	room *semaphore.Weighted
	// unsaved has, by queue, the last checkpoint of a reader that could not store it.
	unsaved sync.Map
}

// NewProcess returns one with nothing running.
func NewProcess() *Process {
	return &Process{id: rand.Uint64(), room: semaphore.NewWeighted(wholeRoom)}
}

// latest returns what this process knows beyond the stored checkpoint, unless another has read the
// queue since. So a lapsed claim or an outage of Kafka repeats nothing, and is not taken for a crash.
func (p *Process) latest(q Queue, stored *wirev1.Checkpoint) *wirev1.Checkpoint {
	if unsaved, kept := p.unsaved.Load(q); kept && stored.Process == p.id {
		return unsaved.(*wirev1.Checkpoint)
	}
	p.unsaved.Delete(q)
	return stored
}
