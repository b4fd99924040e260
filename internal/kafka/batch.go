package kafka

import (
	"context"
	"slices"
	"time"
)

const (
	// maxBatchBytes is within Kafka's default limit for a batch. A larger record travels alone.
	maxBatchBytes   = 512 << 10
	maxBatchRecords = maxBatchBytes / recordOverhead
)

// batch is the head of a queue, encoded. Its entries stay in the queue, where they may expire meanwhile.
type batch struct {
	encoder
	pooled    *[]byte
	parts     []part
	uncertain bool // an earlier attempt may have stored it
}

// part is an entry's share of a batch: all of its records, unless they exceed one batch.
type part struct {
	entry      *entry
	records    int
	wasExposed bool
}

// fill encodes the head of the queue as the batch, and reports whether there was anything to send.
// It holds the lock while it copies, since a caller that gives up is free to reuse its bytes.
func (p *producer) fill() bool {
	b := &p.batch
	b.pooled = p.client.buffers.Get().(*[]byte)
	b.encoder = newEncoder(*b.pooled)
	now := time.Now()
	p.mu.Lock()
	for _, e := range p.queue {
		if !e.deadline.IsZero() && !e.deadline.After(now) {
			p.finish(e, withCause(context.DeadlineExceeded, p.lastFailure))
		}
		n := 0
		for ; n < len(e.records) && p.fits(&e.records[n]); n++ {
			b.add(&e.records[n], now)
		}
		if n > 0 {
			b.parts = append(b.parts, part{entry: e, records: n, wasExposed: e.exposed})
			e.exposed = true
		}
		if n < len(e.records) {
			break
		}
	}
	p.unlock()
	if b.count == 0 {
		p.release()
		return false
	}
	b.seal(p.identity)
	return true
}

func (p *producer) fits(r *Record) bool {
	return p.batch.count == 0 || p.batch.count < p.maxRecords && len(p.batch.buffer)+r.size() <= maxBatchBytes
}

// wanted reports whether there is a batch that someone still waits for.
func (p *producer) wanted() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.ContainsFunc(p.batch.parts, func(part part) bool { return !part.entry.finished })
}

// acknowledge ends a batch that is stored from offset on.
func (p *producer) acknowledge(offset int64) {
	p.tryingSince.Store(nil) // before anyone is told
	p.mu.Lock()
	p.lastFailure = nil
	p.finished = slices.Grow(p.finished, len(p.batch.parts))
	for _, part := range p.batch.parts {
		offset += int64(part.records)
		if e := part.entry; !e.finished {
			if e.records = e.records[part.records:]; len(e.records) == 0 {
				e.offset = offset - 1
				p.finish(e, nil)
			}
		}
	}
	p.unlock()
	p.release()
}

// putBack ends a batch that is not stored. Its entries go into the next.
func (p *producer) putBack() {
	p.mu.Lock()
	for _, part := range p.batch.parts {
		part.entry.exposed = part.wasExposed || p.batch.uncertain
	}
	p.mu.Unlock()
	p.release()
}

// fail ends a batch, and its entries with it.
func (p *producer) fail(cause error) {
	p.mu.Lock()
	for _, part := range p.batch.parts {
		part.entry.exposed = part.wasExposed || p.batch.uncertain
		p.finish(part.entry, cause)
	}
	p.unlock()
	p.release()
}

func (p *producer) release() {
	b := &p.batch
	*b.pooled = b.buffer
	p.client.recycle(b.pooled)
	clear(b.parts)
	*b = batch{parts: b.parts[:0]}
}
