package routing

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"
)

// The settings that a zero in [Config] stands for.
const (
	DefaultAliveInterval = 500 * time.Millisecond
	DefaultMissedAlives  = 4
	DefaultNoticeWait    = 500 * time.Millisecond
)

// Config describes a node to its [Machine].
type Config struct {
	ID      string
	Address string
	Labels  map[string]string

	// AliveInterval is the time between this node's alives.
	AliveInterval time.Duration
	// MissedAlives is how many of them come back, with none of a peer's between them,
	// before that peer is overdue. It is at least 3.
	MissedAlives int
	// NoticeWait is the longest that this node waits for another to announce a failure.
	NoticeWait time.Duration

	// Rand chooses the incarnation and the waits. Seed it differently in every process.
	Rand *rand.Rand
}

func (c Config) withDefaults() (Config, error) {
	c.AliveInterval = cmp.Or(c.AliveInterval, DefaultAliveInterval)
	c.MissedAlives = cmp.Or(c.MissedAlives, DefaultMissedAlives)
	c.NoticeWait = cmp.Or(c.NoticeWait, DefaultNoticeWait)
	switch {
	case c.ID == "":
		return c, errors.New("the node id is empty")
	case c.Rand == nil:
		return c, errors.New("no source of randomness is given")
	case c.AliveInterval < 0:
		return c, fmt.Errorf("the alive interval is %v: it must be positive", c.AliveInterval)
	case c.NoticeWait < 0:
		return c, fmt.Errorf("the notice wait is %v: it must be positive", c.NoticeWait)
	case c.MissedAlives < 3:
		return c, fmt.Errorf("missed alives is %d: with fewer than 3, claims would lapse between alives", c.MissedAlives)
	}
	return c, nil
}

// lease is how long after sending an alive that came back a node may act on its claims.
// No peer finds it overdue sooner.
func (c Config) lease() time.Duration {
	return time.Duration(c.MissedAlives-1) * c.AliveInterval
}
