package kafka

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"
)

const (
	maxBackoff      = 200 * time.Millisecond
	warnAfter       = time.Second // an ordinary change of leader is over sooner
	warningInterval = 10 * time.Second
)

// backoff paces retries. The first is immediate, since fresh metadata or a fresh connection mends most failures.
type backoff struct {
	delay time.Duration
	began time.Time
}

// pause waits before the next retry, or until ctx or the client ends. It logs a failure that has lasted.
func (c *Client) pause(ctx context.Context, b *backoff, topic string, cause error) {
	if b.delay == 0 {
		*b = backoff{delay: 4 * time.Millisecond, began: time.Now()}
		return
	}
	now, last := time.Now(), c.lastWarning.Load()
	if now.Sub(b.began) > warnAfter && now.Sub(time.Unix(0, last)) > warningInterval && c.lastWarning.CompareAndSwap(last, now.UnixNano()) {
		c.log.Warn("Kafka requests are failing; retrying", "topic", topic, "error", cause)
	}
	select {
	case <-time.After(b.delay/2 + rand.N(b.delay/2)):
	case <-ctx.Done():
	case <-c.life.Done():
	}
	b.delay = min(2*b.delay, maxBackoff)
}

// retry repeats attempt until it succeeds or fails for good, or until ctx or the client ends.
func (c *Client) retry(ctx context.Context, topic string, attempt func() error) error {
	var (
		b    backoff
		last error
	)
	for ctx.Err() == nil {
		if c.life.Err() != nil {
			return ErrClosed
		}
		err := attempt()
		switch {
		case err == nil:
			return nil
		case permanent(err):
			return fmt.Errorf("topic %s: %w", topic, err)
		case ctx.Err() == nil:
			last = err
			c.pause(ctx, &b, topic, err)
		}
	}
	return withCause(ctx.Err(), last)
}

// atLeader retries attempt against whichever broker leads p.
func (c *Client) atLeader(ctx context.Context, p Partition, attempt func(leader) error) error {
	return c.retry(ctx, p.Topic, func() error {
		l, err := c.cluster.leader(ctx, p)
		if err != nil {
			return err
		}
		if err = attempt(l); err != nil && ctx.Err() == nil {
			c.cluster.forget(p)
		}
		return err
	})
}
