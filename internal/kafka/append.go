package kafka

import (
	"context"
	"errors"
	"time"
)

// failingAfter is longer than an ordinary change of leader takes.
const failingAfter = 2 * time.Second

// Append stores records in order, and returns the offset of the last once every in-sync replica has them.
// It retries until ctx ends, and a retry stores nothing twice. If its error is not ErrNotStored, some or all of
// the records may be stored.
func (c *Client) Append(ctx context.Context, p Partition, records ...Record) (offset int64, err error) {
	if len(records) == 0 {
		return 0, notStored(p, errors.New("no records were given"))
	}
	if ctx.Err() != nil {
		return 0, notStored(p, ctx.Err())
	}
	e := &entry{wake: make(chan struct{})}
	e.records = append(e.inline[:0], records...)
	a, err := c.enqueue(p, e)
	if err != nil {
		return 0, err
	}
	select {
	case <-e.wake:
	case <-ctx.Done():
		a.withdraw(e, ctx.Err())
	}
	return e.offset, e.err
}

// Post is Append without the wait. It retries until deadline, or for ever if that is zero, and r's bytes must
// not change meanwhile. done, unless nil, is called once and must not block; a refusal calls it before Post returns.
func (c *Client) Post(p Partition, r Record, deadline time.Time, done func(error)) {
	e := &entry{inline: [1]Record{r}, deadline: deadline, done: done}
	e.records = e.inline[:]
	if _, err := c.enqueue(p, e); err != nil && done != nil {
		done(err)
	}
}

// Flush waits until everything that was handed to Append or Post for topic is stored or has failed, and its done has run.
func (c *Client) Flush(ctx context.Context, topic string) error {
	var appenders []*appender
	c.mu.RLock()
	for p, a := range c.appenders {
		if p.Topic == topic {
			appenders = append(appenders, a)
		}
	}
	c.mu.RUnlock()
	barriers := make([]*entry, len(appenders))
	for i, a := range appenders {
		barriers[i] = a.addBarrier()
		defer a.withdraw(barriers[i], context.Canceled)
	}
	for _, barrier := range barriers {
		select {
		case <-barrier.wake:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// Failing reports whether appends to p have got nowhere for two seconds.
// It turns false by itself when the partition is back, with no need for another append.
func (c *Client) Failing(p Partition) bool {
	c.mu.RLock()
	a := c.appenders[p]
	c.mu.RUnlock()
	if a == nil {
		return false
	}
	since := a.tryingSince.Load()
	return since != nil && time.Since(*since) > failingAfter
}

func (c *Client) enqueue(p Partition, e *entry) (*appender, error) {
	c.mu.RLock()
	a := c.appenders[p]
	c.mu.RUnlock()
	if a == nil {
		if a = c.addAppender(p); a == nil {
			return nil, notStored(p, ErrClosed)
		}
	}
	if err := a.add(e); err != nil {
		return nil, notStored(p, err)
	}
	return a, nil
}

func (c *Client) addAppender(p Partition) *appender {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.appenders != nil && c.appenders[p] == nil {
		c.appenders[p] = newAppender(c, p)
	}
	return c.appenders[p]
}
