package kafka

import (
	"context"
	"errors"
	"math/rand/v2"
	"net"
	"slices"
	"strconv"
	"sync"
	"time"

	kafkago "github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/protocol/listoffsets"
	"github.com/segmentio/kafka-go/protocol/metadata"
)

// hedgeDelay is how long one broker may keep a question before the next is asked too.
const hedgeDelay = 200 * time.Millisecond

var (
	errNoBrokers = errors.New("no broker is ready yet")
	errNoAnswer  = errors.New("the broker's response left out what was asked for")
)

// leader is the broker that serves a partition.
type leader struct {
	addr     string
	epoch    int32
	writable bool // enough replicas were in sync when it was looked up
}

// cluster remembers brokers and leaders. Nothing expires: whoever meets an error forgets that one leader.
type cluster struct {
	pool      *pool
	bootstrap []string

	mu      sync.RWMutex
	brokers []string
	leaders map[Partition]leader
}

// addresses starts at a random broker, so that one with a stale view cannot mislead for long.
func (c *cluster) addresses() []string {
	c.mu.RLock()
	known := c.brokers
	c.mu.RUnlock()
	first := rand.N(max(1, len(known)))
	addrs := slices.Concat(known[first:], known[:first])
	for _, addr := range c.bootstrap {
		if !slices.Contains(addrs, addr) {
			addrs = append(addrs, addr)
		}
	}
	return addrs
}

// firstAnswer tries brokers in order until one succeeds, without waiting long for a silent one.
func firstAnswer[T any](ctx context.Context, addrs []string, try func(context.Context, string) (T, error)) (T, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	type answer struct {
		value T
		err   error
	}
	answers := make(chan answer, len(addrs))
	var failure error
	for asked, failed := 0, 0; failed < len(addrs); {
		var hedge <-chan time.Time
		if asked < len(addrs) {
			go func(addr string) {
				value, err := try(ctx, addr)
				answers <- answer{value, err}
			}(addrs[asked])
			asked++
			hedge = time.After(hedgeDelay)
		}
		select {
		case <-hedge:
		case a := <-answers:
			if a.err == nil {
				return a.value, nil
			}
			failed++
			if failure == nil || weight(a.err) > weight(failure) {
				failure = a.err
			}
		}
	}
	var none T
	return none, failure
}

// weight ranks failures by how much they tell. A broker that knows a topic outranks one that has yet to hear of it.
func weight(err error) int {
	if _, ok := errors.AsType[kafkago.Error](err); ok {
		return 3
	}
	if errors.Is(err, ErrNoTopic) {
		return 2
	}
	if _, ok := errors.AsType[settingsError](err); ok {
		return 1
	}
	return 0
}

func (c *cluster) metadataFrom(ctx context.Context, addr string, topics ...string) (*metadata.Response, error) {
	names := append([]string{}, topics...) // nil would ask for every topic
	response, err := ask[*metadata.Response](ctx, c.pool, addr, &metadata.Request{TopicNames: names})
	if err != nil {
		return nil, err
	}
	if len(response.Brokers) == 0 {
		return nil, errNoBrokers
	}
	if len(response.Topics) < len(topics) {
		return nil, errNoAnswer
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.brokers = brokerAddresses(response)
	return response, nil
}

func (c *cluster) metadata(ctx context.Context, topics ...string) (*metadata.Response, error) {
	return firstAnswer(ctx, c.addresses(), func(ctx context.Context, addr string) (*metadata.Response, error) {
		return c.metadataFrom(ctx, addr, topics...)
	})
}

func brokerAddresses(response *metadata.Response) []string {
	addrs := make([]string, len(response.Brokers))
	for i, b := range response.Brokers {
		addrs[i] = net.JoinHostPort(b.Host, strconv.Itoa(int(b.Port)))
	}
	return addrs
}

func brokerAddress(response *metadata.Response, id int32) (string, bool) {
	i := slices.IndexFunc(response.Brokers, func(b metadata.ResponseBroker) bool { return b.NodeID == id })
	if i < 0 {
		return "", false
	}
	return brokerAddresses(response)[i], true
}

// leader returns the leader of p. It fails with ErrNoTopic only if every broker that answers lacks p.
func (c *cluster) leader(ctx context.Context, p Partition) (leader, error) {
	c.mu.RLock()
	l, ok := c.leaders[p]
	c.mu.RUnlock()
	if ok {
		return l, nil
	}
	l, err := firstAnswer(ctx, c.addresses(), func(ctx context.Context, addr string) (leader, error) {
		response, err := c.metadataFrom(ctx, addr, p.Topic)
		if err != nil {
			return leader{}, err
		}
		return leaderIn(response, p.Index)
	})
	if err != nil {
		return leader{}, err
	}
	// A new leader's high watermark may lag behind what its predecessor acknowledged. Until it has caught up it
	// refuses this question, though not a fetch. Fetches name the epoch, so none reaches an unchecked leader.
	if _, err := c.offset(ctx, l, p, kafkago.LastOffset); err != nil {
		return leader{}, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.leaders[p] = l
	return l, nil
}

func leaderIn(response *metadata.Response, index int) (leader, error) {
	topic := response.Topics[0]
	if err := brokerError(topic.ErrorCode, ""); err != nil && !errors.Is(err, kafkago.UnknownTopicOrPartition) {
		return leader{}, err
	}
	for _, p := range topic.Partitions {
		if int(p.PartitionIndex) != index {
			continue
		}
		addr, ok := brokerAddress(response, p.LeaderID)
		if !ok {
			return leader{}, kafkago.LeaderNotAvailable
		}
		return leader{addr: addr, epoch: p.LeaderEpoch, writable: len(p.IsrNodes) >= minInSync(len(p.ReplicaNodes))}, nil
	}
	return leader{}, ErrNoTopic
}

func (c *cluster) forget(p Partition) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.leaders, p)
}

// offset asks for kafkago.FirstOffset or kafkago.LastOffset.
func (c *cluster) offset(ctx context.Context, l leader, p Partition, which int64) (int64, error) {
	response, err := ask[*listoffsets.Response](ctx, c.pool, l.addr, &listoffsets.Request{
		ReplicaID: -1,
		Topics: []listoffsets.RequestTopic{{
			Topic:      p.Topic,
			Partitions: []listoffsets.RequestPartition{{Partition: int32(p.Index), CurrentLeaderEpoch: l.epoch, Timestamp: which}},
		}},
	})
	if err != nil {
		return 0, err
	}
	if len(response.Topics) == 0 || len(response.Topics[0].Partitions) == 0 {
		return 0, errNoAnswer
	}
	answer := response.Topics[0].Partitions[0]
	return answer.Offset, brokerError(answer.ErrorCode, "")
}
