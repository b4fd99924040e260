package kafka

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// What may wait for Kafka. An empty partition takes one append of any size that the client has room for,
	// and a small one even when the client has none, so that a backlog elsewhere never silences a heartbeat.
	maxPartitionBytes = 32 << 20
	maxClientBytes    = 128 << 20
	smallBytes        = 64 << 10
	entryOverhead     = 256

	// sweepInterval limits how often a long queue is searched for deadlines.
	sweepInterval = 10 * time.Millisecond
)

// entry is one call of Append or Post, or, with no records, the barrier of a Flush.
type entry struct {
	records  []Record // those not yet acknowledged
	inline   [1]Record
	size     int
	deadline time.Time
	done     func(error)
	wake     chan struct{}

	exposed  bool // some of it may be in Kafka
	finished bool
	offset   int64
	err      error
}

func (e *entry) waiting() bool { return len(e.records) > 0 }

// appender is the queue of one partition. A goroutine, which runs only while there is work, sends its head.
type appender struct {
	client      *Client
	partition   Partition
	work        chan struct{}
	tryingSince atomic.Pointer[time.Time] // nil unless an attempt is under way or the last one failed
	producer    producer                  // belongs to the goroutine

	mu          sync.Mutex
	queue       []*entry // finished entries linger until they reach the head, or the next failure
	finished    []*entry // to be told by unlock
	telling     int      // goroutines that are doing so
	bytes       int
	running     bool
	closed      bool
	lastFailure error
	sweeper     *time.Timer
	sweepAt     time.Time
}

func newAppender(c *Client, p Partition) *appender {
	a := &appender{client: c, partition: p, work: make(chan struct{}, 1)}
	a.producer = producer{appender: a, identity: identity{producer: noProducer}, maxRecords: maxBatchRecords}
	return a
}

func notStored(p Partition, cause error) error {
	return fmt.Errorf("%w in topic %s: %w", ErrNotStored, p.Topic, cause)
}

func (a *appender) add(e *entry) error {
	e.size = entryOverhead
	for i := range e.records {
		size := e.records[i].size()
		if size > maxRecordBytes {
			return ErrTooLarge
		}
		e.size += size
	}
	if !e.deadline.IsZero() && time.Until(e.deadline) <= 0 {
		return context.DeadlineExceeded
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.closed {
		return ErrClosed
	}
	if !a.reserve(e.size) {
		return ErrBacklog
	}
	a.queue = append(a.queue, e)
	a.sweepBy(e.deadline)
	if !a.running {
		a.running = true
		a.client.running.Go(a.producer.run)
	}
	select {
	case a.work <- struct{}{}:
	default:
	}
	return nil
}

func (a *appender) reserve(size int) bool {
	if a.bytes > 0 && a.bytes+size > maxPartitionBytes {
		return false
	}
	if a.client.pendingBytes.Add(int64(size)) > maxClientBytes && a.bytes+size > smallBytes {
		a.client.pendingBytes.Add(int64(-size))
		return false
	}
	a.bytes += size
	return true
}

func (a *appender) addBarrier() *entry {
	a.mu.Lock()
	defer a.unlock()
	barrier := &entry{wake: make(chan struct{})}
	a.queue = append(a.queue, barrier)
	return barrier
}

// finish gives e its result, unless it has one. It needs the lock, and unlock to release it.
func (a *appender) finish(e *entry, cause error) {
	if e.finished {
		return
	}
	switch {
	case cause == nil:
	case e.exposed:
		e.err = fmt.Errorf("outcome unknown in topic %s: %w", a.partition.Topic, cause)
	default:
		e.err = notStored(a.partition, cause)
	}
	e.finished, e.records, e.inline = true, nil, [1]Record{}
	a.bytes -= e.size
	a.client.pendingBytes.Add(int64(-e.size))
	a.finished = append(a.finished, e)
}

// unlock releases the lock, and then tells the finished entries.
func (a *appender) unlock() {
	for a.clearHead(); len(a.finished) > 0; a.clearHead() {
		finished := a.finished
		a.finished = nil
		a.telling++
		a.mu.Unlock()
		for _, e := range finished {
			if e.done != nil {
				e.done(e.err)
			}
			if e.wake != nil {
				close(e.wake)
			}
		}
		a.mu.Lock()
		a.telling--
	}
	a.mu.Unlock()
}

// clearHead drops finished entries from the head of the queue, and lifts the barriers among them.
func (a *appender) clearHead() {
	n := 0
	for ; n < len(a.queue) && !a.queue[n].waiting(); n++ {
		if !a.queue[n].finished && a.telling > 0 {
			break // Flush must not return before an earlier entry's done has been called
		}
		a.finish(a.queue[n], nil)
	}
	clear(a.queue[:n])
	if n == len(a.queue) {
		a.queue = a.queue[:0]
	} else {
		a.queue = a.queue[n:]
	}
}

func (a *appender) withdraw(e *entry, reason error) {
	a.mu.Lock()
	defer a.unlock()
	if !e.finished {
		a.finish(e, withCause(reason, a.lastFailure))
	}
}

// sweepBy makes sure that a sweep runs at deadline. One timer serves the whole queue, so an entry costs none.
func (a *appender) sweepBy(deadline time.Time) {
	if deadline.IsZero() || !a.sweepAt.IsZero() && !deadline.Before(a.sweepAt) {
		return
	}
	a.sweepAt = deadline
	delay := max(time.Until(deadline), sweepInterval)
	if a.sweeper == nil {
		a.sweeper = time.AfterFunc(delay, a.sweep)
	} else {
		a.sweeper.Reset(delay)
	}
}

func (a *appender) sweep() {
	a.mu.Lock()
	defer a.unlock()
	var next time.Time
	now, reason := time.Now(), withCause(context.DeadlineExceeded, a.lastFailure)
	for _, e := range a.queue {
		switch {
		case e.finished || e.deadline.IsZero():
		case !e.deadline.After(now):
			a.finish(e, reason)
		case next.IsZero() || e.deadline.Before(next):
			next = e.deadline
		}
	}
	a.sweepAt = time.Time{}
	a.sweepBy(next)
}

// noteFailure keeps err to explain the entries that expire, and drops those that have.
func (a *appender) noteFailure(err error) {
	a.mu.Lock()
	defer a.unlock()
	a.lastFailure = err
	a.queue = slices.DeleteFunc(a.queue, func(e *entry) bool { return e.finished })
}

func (a *appender) failAll(cause error) {
	a.mu.Lock()
	defer a.unlock()
	for _, e := range a.queue {
		if e.waiting() {
			a.finish(e, cause)
		}
	}
}

func (a *appender) close() {
	a.mu.Lock()
	a.closed = true
	if a.sweeper != nil {
		a.sweeper.Stop()
	}
	a.mu.Unlock()
	a.failAll(ErrClosed)
}

func (a *appender) empty() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return !slices.ContainsFunc(a.queue, (*entry).waiting)
}

// retire reports whether the goroutine may end. If so, the next entry starts another.
func (a *appender) retire() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	if len(a.queue) > 0 {
		return false
	}
	a.running, a.queue = false, nil
	return true
}
