package rig

import (
	"context"
	"math/rand/v2"
	"slices"
	"sync"
	"time"
)

const (
	probeEvery   = 100 * time.Millisecond
	probeTimeout = time.Second
)

// Balancer knows of nodes only what a load balancer would: their answers to /readyz.
type Balancer struct {
	mu    sync.Mutex
	ready []*Node
}

// Add takes in a node that has just become ready, and probes it until its process is gone.
func (b *Balancer) Add(n *Node) {
	b.set(n, true)
	go func() {
		for !n.Exited() {
			time.Sleep(probeEvery)
			ctx, cancel := context.WithTimeout(context.Background(), probeTimeout)
			b.set(n, n.Ready(ctx) == nil)
			cancel()
		}
		b.set(n, false)
	}()
}

func (b *Balancer) set(n *Node, ready bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.ready = slices.DeleteFunc(b.ready, func(other *Node) bool { return other == n })
	if ready {
		b.ready = append(b.ready, n)
	}
}

// Pick returns a ready node at random, or nil if there is none.
func (b *Balancer) Pick() *Node {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.ready) == 0 {
		return nil
	}
	return b.ready[rand.IntN(len(b.ready))]
}
