package kafka_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/esbnode/esbnode/internal/kafka"
)

func TestRecordsRoundTrip(t *testing.T) {
	t.Parallel()
	c, p := setup(t, kafka.Topic{})
	now := time.Now().Truncate(time.Millisecond)
	want := []kafka.Record{
		{Offset: 0, Time: now, Key: []byte("k"), Value: []byte("v")},
		{Offset: 1, Time: now.Add(-time.Hour), Key: []byte("tombstone")},
		{Offset: 2, Time: now.Add(time.Second), Key: []byte{}, Value: []byte{}},
		{Offset: 3, Time: now, Value: []byte("no key")},
	}
	if last := mustAppend(t, c, p, want...); last != 3 {
		t.Fatalf("the last offset is %d", last)
	}
	for from := range want {
		if got := readFrom(t, c, p, int64(from)); !reflect.DeepEqual(got, want[from:]) {
			t.Fatalf("from %d: got %v, want %v", from, got, want[from:])
		}
	}
	if got := readFrom(t, c, p, mustAppend(t, c, p, record("x")))[0].Time; got.Before(now) || got.After(time.Now()) {
		t.Fatalf("a record with no time was given %v", got)
	}
}

func TestConcurrentAppendsKeepOrderAndLearnTheirOffsets(t *testing.T) {
	t.Parallel()
	c, p := setup(t, kafka.Topic{})
	const writers, each = 16, 50
	var (
		offsets [writers][each]int64
		group   sync.WaitGroup
	)
	for w := range writers {
		group.Go(func() {
			for i := range each {
				var err error
				if offsets[w][i], err = c.Append(patient(t), p, record(fmt.Sprint(w, i))); err != nil {
					t.Error(err)
				}
			}
		})
	}
	group.Wait()
	log := values(readFrom(t, c, p, 0))
	if len(log) != writers*each {
		t.Fatalf("%d records", len(log))
	}
	for w := range writers {
		for i, offset := range offsets[w] {
			if log[offset] != fmt.Sprint(w, i) || i > 0 && offset <= offsets[w][i-1] {
				t.Fatalf("record %d of writer %d was given offset %d, which holds %q", i, w, offset, log[offset])
			}
		}
	}
}

func TestFlushWaitsForPosts(t *testing.T) {
	t.Parallel()
	c, p := setup(t, kafka.Topic{})
	var (
		want   []string
		stored atomic.Int64
	)
	for i := range 5000 {
		want = append(want, strconv.Itoa(i))
		c.Post(p, record(want[i]), time.Time{}, func(err error) {
			if err == nil {
				stored.Add(1)
			}
		})
	}
	must(t, c.Flush(patient(t), p.Topic))
	if stored.Load() != 5000 {
		t.Fatalf("only %d were acknowledged", stored.Load())
	}
	wantLog(t, c, p, want...)
}

func TestLargestRecord(t *testing.T) {
	t.Parallel()
	const limit = 9 << 20
	c, p := setup(t, kafka.Topic{MaxRecordBytes: limit})
	large := make([]byte, limit)
	_, _ = rand.Read(large)
	mustAppend(t, c, p, record("before"), kafka.Record{Value: large}, record("after"))
	if got := readFrom(t, c, p, 0); len(got) != 3 || !bytes.Equal(got[1].Value, large) {
		t.Fatalf("%d records came back, or the large one changed", len(got))
	}
}

func TestOneAppendMayExceedABatchAndAFetch(t *testing.T) {
	t.Parallel()
	c, p := setup(t, kafka.Topic{})
	records := make([]kafka.Record, 40)
	for i := range records {
		records[i].Value = bytes.Repeat([]byte{byte(i)}, 100<<10)
	}
	if last := mustAppend(t, c, p, records...); last != 39 {
		t.Fatalf("the last offset is %d", last)
	}
	batch, err := c.Fetch(patient(t), p, 0, 0)
	must(t, err)
	if n := len(batch.Records); n == 0 || n > 10 || batch.Next != int64(n) || batch.End != 40 {
		t.Fatalf("one fetch gave %d records, next %d, end %d", n, batch.Next, batch.End)
	}
	wantLog(t, c, p, values(records)...)
}

func TestARefusedRecordFailsAlone(t *testing.T) {
	t.Parallel()
	c, p := setup(t, kafka.Topic{MaxRecordBytes: 1000})
	var (
		want    []string
		results []<-chan error
	)
	for i := range 100 {
		r := record(fmt.Sprintf("%100d", i))
		if i == 50 {
			r.Value = make([]byte, 2000)
		} else {
			want = append(want, string(r.Value))
		}
		results = append(results, post(c, p, r, time.Minute))
	}
	for i, result := range results {
		err := <-result
		if refused := errors.Is(err, kafka.ErrTooLarge) && errors.Is(err, kafka.ErrNotStored); refused != (i == 50) || !refused && err != nil {
			t.Fatalf("record %d: %v", i, err)
		}
	}
	wantLog(t, c, p, want...)

	_, err := c.Append(patient(t), p, record("stored"), kafka.Record{Value: make([]byte, 2000)})
	if !errors.Is(err, kafka.ErrTooLarge) || errors.Is(err, kafka.ErrNotStored) {
		t.Fatalf("an append that was partly stored said: %v", err)
	}
}

func TestFetchWaits(t *testing.T) {
	t.Parallel()
	c, p := setup(t, kafka.Topic{})
	began := time.Now()
	batch, err := c.Fetch(patient(t), p, 0, 50*time.Millisecond)
	if err != nil || !reflect.DeepEqual(batch, kafka.Batch{}) || time.Since(began) < 40*time.Millisecond {
		t.Fatalf("an empty poll gave %v, %v after %v", batch, err, time.Since(began))
	}
	if _, err = c.Fetch(within(t, 50*time.Millisecond), p, 0, time.Hour); !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("a cancelled poll gave %v", err)
	}
	time.AfterFunc(50*time.Millisecond, func() { c.Post(p, record("late"), time.Time{}, nil) })
	if batch, err = c.Fetch(patient(t), p, 0, time.Hour); err != nil || len(batch.Records) != 1 {
		t.Fatalf("a long poll gave %v, %v", batch, err)
	}
	time.AfterFunc(50*time.Millisecond, c.Close)
	if _, err = c.Fetch(patient(t), p, 1, time.Hour); !errors.Is(err, kafka.ErrClosed) {
		t.Fatalf("a poll of a closed client gave %v", err)
	}
}

func TestTrim(t *testing.T) {
	t.Parallel()
	c, p := setup(t, kafka.Topic{})
	ctx := patient(t)
	mustAppend(t, c, p, record("a"), record("b"), record("c"))
	for _, before := range []int64{-1, 2, 2, 1} {
		must(t, c.Trim(ctx, p, before))
	}
	if first, end, err := c.Offsets(ctx, p); first != 2 || end != 3 || err != nil {
		t.Fatalf("offsets %d to %d, %v", first, end, err)
	}
	wantLog(t, c, p, "c")
	if err := c.Trim(ctx, p, 4); !errors.Is(err, kafka.ErrOutOfRange) {
		t.Fatalf("trimming beyond the end: %v", err)
	}
	if _, err := c.Fetch(ctx, p, 4, 0); !errors.Is(err, kafka.ErrOutOfRange) {
		t.Fatalf("fetching beyond the end: %v", err)
	}

	must(t, c.Trim(ctx, p, 3))
	if batch, err := c.Fetch(ctx, p, 0, 0); err != nil || !reflect.DeepEqual(batch, kafka.Batch{Next: 3, End: 3}) {
		t.Fatalf("an emptied log gave %v, %v", batch, err)
	}
	mustAppend(t, c, p, record("d"))
	wantLog(t, c, p, "d")
}

func TestIdleGoroutineEndsAndReturns(t *testing.T) {
	t.Parallel()
	c, p := setup(t, kafka.Topic{})
	mustAppend(t, c, p, record("a"))
	eventually(t, "the goroutine has ended", func() bool { return !c.Running(p) })
	mustAppend(t, c, p, record("b"))
	wantLog(t, c, p, "a", "b")
}

func TestScanReadsUpToItsLimit(t *testing.T) {
	t.Parallel()
	c, p := setup(t, kafka.Topic{})
	const size = kafka.FetchBytes * 3 / 4
	for i := range byte(8) {
		mustAppend(t, c, p, kafka.Record{Value: bytes.Repeat([]byte{i}, size)})
	}
	owned, err := c.Fetch(patient(t), p, 7, 0)
	must(t, err)
	seen := 0
	must(t, c.Scan(patient(t), p, 0, 0, kafka.MaxScanBytes, func(lent kafka.Batch) {
		for _, r := range lent.Records {
			if bytes.Count(r.Value, []byte{byte(r.Offset)}) == size {
				seen++
			}
		}
	}))
	if want := kafka.MaxScanBytes / size; seen != want {
		t.Errorf("the scan saw %d whole records, want %d", seen, want)
	}
	if _, err = c.Fetch(patient(t), p, 0, 0); err != nil || bytes.Count(owned.Records[0].Value, []byte{7}) != size {
		t.Errorf("later reads changed a fetched record, or failed: %v", err)
	}
}
