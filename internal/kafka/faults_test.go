package kafka_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/esbnode/esbnode/internal/kafka"
)

func wantUnknown(t *testing.T, err error) {
	t.Helper()
	if err == nil || errors.Is(err, kafka.ErrNotStored) {
		t.Fatalf("got %v, want an unknown outcome", err)
	}
}

func wantNotStored(t *testing.T, err, cause error) {
	t.Helper()
	if !errors.Is(err, kafka.ErrNotStored) || !errors.Is(err, cause) {
		t.Fatalf("got %v, want not stored: %v", err, cause)
	}
}

func TestLostAckIsStoredOnce(t *testing.T) {
	t.Parallel()
	x, c, direct, p := setupProxy(t, kafka.Topic{})
	mustAppend(t, c, p, record("first"))
	x.next(kmsg.Produce, loseResponse, func(forward func() []byte) []byte {
		if _, err := direct.Append(t.Context(), p, record("other")); err != nil {
			t.Error(err)
		}
		return loseResponse(forward)
	})
	if offset := mustAppend(t, c, p, record("a"), record("b")); offset != 2 {
		t.Fatalf("the retry was given offset %d", offset)
	}
	mustAppend(t, c, p, record("last"))
	wantLog(t, c, p, "first", "a", "b", "other", "last")
}

// abandon appends "abandoned", and gives up once f has dealt with the request.
func abandon(t *testing.T, x *proxy, c *kafka.Client, p kafka.Partition, f fault) {
	t.Helper()
	ctx, cancel := context.WithCancel(patient(t))
	gone := make(chan struct{})
	x.next(kmsg.Produce, func(forward func() []byte) []byte {
		response := f(forward)
		cancel()
		<-gone
		return response
	})
	_, err := c.Append(ctx, p, record("abandoned"))
	close(gone)
	wantUnknown(t, err)
}

func TestAbandonedBatch(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		fault fault
		want  []string
	}{
		"was stored":    {loseResponse, []string{"first", "abandoned", "next"}},
		"never arrived": {loseRequest, []string{"first", "next"}},
	} {
		t.Run(name, func(t *testing.T) {
			x, c, _, p := setupProxy(t, kafka.Topic{})
			mustAppend(t, c, p, record("first"))
			abandon(t, x, c, p, test.fault)
			if offset := mustAppend(t, c, p, record("next")); offset != int64(len(test.want)-1) {
				t.Fatalf("the next record was given offset %d", offset)
			}
			wantLog(t, c, p, test.want...)
		})
	}
	t.Run("arrives after its successor", func(t *testing.T) {
		x, c, _, p := setupProxy(t, kafka.Topic{})
		mustAppend(t, c, p, record("first"))
		var deliver func() []byte
		abandon(t, x, c, p, func(forward func() []byte) []byte {
			deliver = forward
			return refuse(kerr.RequestTimedOut.Code)(nil)
		})
		mustAppend(t, c, p, record("next"))
		if deliver() == nil {
			t.Fatal("the late request did not reach the broker")
		}
		wantLog(t, c, p, "first", "next")
	})
}

func TestBrokerRefusals(t *testing.T) {
	t.Parallel()
	for _, refusal := range []*kerr.Error{
		kerr.OutOfOrderSequenceNumber, kerr.UnknownProducerID, kerr.InvalidProducerEpoch,
		kerr.NotEnoughReplicas, kerr.NotLeaderForPartition, kerr.UnknownTopicOrPartition,
	} {
		t.Run(refusal.Message, func(t *testing.T) {
			x, c, _, p := setupProxy(t, kafka.Topic{})
			mustAppend(t, c, p, record("a"))
			x.next(kmsg.Produce, refuse(refusal.Code), refuse(refusal.Code))
			mustAppend(t, c, p, record("b"))
			wantLog(t, c, p, "a", "b")
		})
	}
	t.Run("a forgotten producer does not repeat what may be stored", func(t *testing.T) {
		x, c, _, p := setupProxy(t, kafka.Topic{})
		x.next(kmsg.Produce, loseResponse, refuse(kerr.UnknownProducerID.Code))
		_, err := c.Append(patient(t), p, record("a"))
		wantUnknown(t, err)
		mustAppend(t, c, p, record("b"))
		wantLog(t, c, p, "a", "b")
	})
}

func TestOutage(t *testing.T) {
	t.Parallel()
	x, c, _, p := setupProxy(t, kafka.Topic{})
	x.down.Store(true)
	patientPost := post(c, p, record("waited"), time.Minute)
	wantNotStored(t, <-post(c, p, record("expired"), 30*time.Millisecond), context.DeadlineExceeded)
	_, err := c.Append(within(t, 30*time.Millisecond), p, record("expired"))
	wantNotStored(t, err, context.DeadlineExceeded)
	if err := c.Flush(within(t, 30*time.Millisecond), p.Topic); !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("Flush gave %v with a record pending", err)
	}
	x.down.Store(false)
	must(t, <-patientPost)
	wantLog(t, c, p, "waited")
}

func TestFailingClearsWithoutAnAppend(t *testing.T) {
	t.Parallel()
	x, c, _, p := setupProxy(t, kafka.Topic{})
	mustAppend(t, c, p, record("a"))
	if c.Failing(p) {
		t.Fatal("a healthy partition is failing")
	}
	x.down.Store(true)
	c.Post(p, record("b"), time.Now().Add(time.Second), nil)
	eventually(t, "it is failing", func() bool { return c.Failing(p) })
	x.down.Store(false)
	eventually(t, "it has recovered", func() bool { return !c.Failing(p) })
}

func TestHungConnections(t *testing.T) {
	t.Parallel()
	x, c, direct, p := setupProxy(t, kafka.Topic{})
	sent := make(chan struct{}, 2)
	hang := func(forward func() []byte) []byte {
		forward()
		sent <- struct{}{}
		<-t.Context().Done()
		return nil
	}
	x.next(kmsg.Produce, hang)
	x.next(kmsg.Fetch, hang)
	stuck := post(c, p, record("stuck"), time.Minute)
	<-sent
	wantNotStored(t, <-post(c, p, record("behind"), 20*time.Millisecond), context.DeadlineExceeded)
	if len(stuck) > 0 {
		t.Fatal("the deadline was only noticed after the hung request")
	}
	wantLog(t, c, p, "stuck")
	must(t, <-stuck)
	wantLog(t, direct, p, "stuck")
}

func TestBacklogIsBounded(t *testing.T) {
	t.Parallel()
	x, c, _, p := setupProxy(t, kafka.Topic{Partitions: 6})
	x.down.Store(true)
	var accepted []<-chan error
	value := make([]byte, 1<<20)
	fill := func(index, size int) (total int) {
		for ; ; total += size {
			result := post(c, kafka.Partition{Topic: p.Topic, Index: index}, kafka.Record{Value: value[:size]}, time.Minute)
			if len(result) > 0 {
				wantNotStored(t, <-result, kafka.ErrBacklog)
				return total
			}
			accepted = append(accepted, result)
		}
	}
	total := 0
	for index := range 5 {
		taken := fill(index, 1<<20) + fill(index, 1<<10)
		if total += taken; taken > 32<<20 || index == 0 && taken < 31<<20 {
			t.Fatalf("partition %d took %d bytes", index, taken)
		}
	}
	if small := fill(5, 100); total > 129<<20 || small == 0 || small > 64<<10 {
		t.Fatalf("the client took %d bytes, and then %d of small records", total, small)
	}
	c.Close()
	for _, result := range accepted {
		wantNotStored(t, <-result, kafka.ErrClosed)
	}
	wantNotStored(t, <-post(c, p, record("late"), time.Minute), kafka.ErrClosed)
	if pending := c.PendingBytes(); pending != 0 {
		t.Fatalf("%d bytes are still counted", pending)
	}
}

// Whatever the network does, each result is true to the log, and the log is in order and has nothing twice.
func TestResultsMatchTheLogUnderRandomFaults(t *testing.T) {
	t.Parallel()
	x, c, direct, p := setupProxy(t, kafka.Topic{})
	mustAppend(t, c, p, record("-1"))
	random := rand.New(rand.NewPCG(1, 2))
	menu := []fault{loseRequest, loseResponse, refuse(kerr.NotEnoughReplicas.Code), func(forward func() []byte) []byte { return forward() }}
	faults := make([]fault, 5000)
	for i := range faults {
		faults[i] = menu[min(random.IntN(6), 3)]
	}
	x.next(kmsg.Produce, faults...)

	results := make([]error, 600)
	for i := 0; i < len(results); {
		var group sync.WaitGroup
		for range 6 {
			timeout := time.Duration(random.IntN(10_000)) * time.Microsecond
			if i%60 == 0 {
				timeout = time.Minute
			}
			group.Add(1)
			result := &results[i]
			c.Post(p, record(strconv.Itoa(i)), time.Now().Add(timeout), func(err error) { *result = err; group.Done() })
			i++
		}
		group.Wait()
	}
	mustAppend(t, c, p, record(strconv.Itoa(len(results))))

	stored, last := map[int]bool{}, -2
	for _, value := range values(readFrom(t, direct, p, 0)) {
		n, _ := strconv.Atoi(value)
		if n <= last {
			t.Fatalf("%d follows %d", n, last)
		}
		stored[n], last = true, n
	}
	for i, err := range results {
		if err == nil && !stored[i] || errors.Is(err, kafka.ErrNotStored) && stored[i] || i%60 == 0 && err != nil {
			t.Errorf("record %d: stored is %v, and the result was %v", i, stored[i], err)
		}
	}
}
