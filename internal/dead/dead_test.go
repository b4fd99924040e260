package dead

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/esbnode/esbnode/internal/kafka"
	"github.com/esbnode/esbnode/internal/kafka/kafkatest"
	esbnodev1 "github.com/esbnode/esbnode/proto/esbnode/v1"
)

const maxRecordBytes = 9 << 20

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type lab struct {
	*testing.T
	*Store
	cluster string
}

func newLab(t *testing.T) lab {
	t.Parallel()
	client, cluster := kafkatest.Dial(t, kafkatest.Brokers(t)), kafkatest.Cluster(t)
	store, err := Open(t.Context(), client, cluster, maxRecordBytes)
	must(t, err)
	return lab{t, store, cluster}
}

func (l lab) put(ids ...string) {
	l.Helper()
	for _, id := range ids {
		must(l.T, l.Put(l.Context(), &esbnodev1.DeadLetter{Id: id}, []byte("record "+id)))
	}
}

func (l lab) append(p kafka.Partition, records ...kafka.Record) {
	l.Helper()
	_, err := l.kafka.Append(l.Context(), p, records...)
	must(l.T, err)
}

func all(*esbnodev1.DeadLetter) bool { return true }

func (l lab) page(from int64, size int, matches func(*esbnodev1.DeadLetter) bool) (page []Letter) {
	l.Helper()
	for letter, err := range l.Find(l.Context(), from, matches) {
		must(l.T, err)
		if page = append(page, letter); len(page) == size {
			break
		}
	}
	return page
}

func (l lab) want(letters []Letter, want string) {
	l.Helper()
	var ids []string
	records := l.Records()
	for _, letter := range letters {
		ids = append(ids, letter.Id)
		record, err := records.Of(l.Context(), letter)
		if must(l.T, err); string(record) != "record "+letter.Id {
			l.Fatalf("letter %s has %q", letter.Id, record)
		}
	}
	if got := strings.Join(ids, " "); got != want {
		l.Fatalf("got %q, want %q", got, want)
	}
}

func TestFindListsWhatIsLeftOldestFirst(t *testing.T) {
	l := newLab(t)
	l.want(l.page(0, 0, all), "")
	l.put("a", "b", "c", "d", "e", "a")
	l.append(l.index, kafka.Record{Key: []byte("junk"), Value: []byte("\xff")})
	must(t, errors.Join(l.Remove(t.Context(), "c", "d", "unknown"), l.Remove(t.Context())))
	l.put("d", "f")
	for _, l.maxMatches = range []int{1, 2, 3, 100} {
		l.want(l.page(0, 0, all), "b e a d f")
		l.want(l.page(0, 0, func(letter *esbnodev1.DeadLetter) bool { return letter.Id > "b" }), "e d f")
	}
}

func TestPagesHoldWhileLettersComeAndGo(t *testing.T) {
	l := newLab(t)
	l.put("a", "b", "c", "d", "e")
	page := l.page(0, 2, all)
	l.want(page, "a b")
	must(t, l.Remove(t.Context(), "a", "c"))
	l.put("f")
	page = l.page(page[1].Offset+1, 3, all)
	l.want(page, "d e f")
	l.want(l.page(page[2].Offset+1, 3, all), "")
}

func TestReplayingWhatFailsAgainComesToAnEnd(t *testing.T) {
	l := newLab(t)
	l.maxMatches = 2
	l.put("a", "b", "c")
	for letter, err := range l.Find(t.Context(), 0, all) {
		if must(t, err); len(letter.Id) > 1 {
			t.Fatalf("found %s, which came meanwhile", letter.Id)
		}
		l.put(letter.Id + "2")
		must(t, l.Remove(t.Context(), letter.Id))
	}
	l.want(l.page(0, 0, all), "a2 b2 c2")
}

func TestRecordsOfEverySizeComeBackInAnyOrder(t *testing.T) {
	l := newLab(t)
	stored := [][]byte{nil, bytes.Repeat([]byte("x"), maxRecordBytes), {0}, bytes.Repeat([]byte("y"), 2<<20)}
	for i, record := range stored {
		must(t, l.Put(t.Context(), &esbnodev1.DeadLetter{Id: fmt.Sprint(i)}, record))
	}
	letters, records := l.page(0, 0, all), l.Records()
	for _, i := range []int{3, 0, 1, 2, 0} {
		got, err := records.Of(t.Context(), letters[i])
		if must(t, err); !bytes.Equal(got, stored[i]) {
			t.Errorf("record %d has %d bytes, want %d", i, len(got), len(stored[i]))
		}
	}
}

func TestLetterIsNotListedWithoutItsRecord(t *testing.T) {
	l := newLab(t)
	if err := l.Put(t.Context(), &esbnodev1.DeadLetter{Id: "a"}, make([]byte, 2*maxRecordBytes)); !errors.Is(err, kafka.ErrTooLarge) {
		t.Fatalf("got %v", err)
	}
	l.want(l.page(0, 0, all), "")
}

// After compaction, another letter's record is the first at the offset that the index names.
func TestRecordIsFoundAfterCompaction(t *testing.T) {
	l := newLab(t)
	l.put("other", "a")
	l.append(l.records, kafka.Record{Key: []byte("gone")})
	l.want([]Letter{{DeadLetter: &esbnodev1.DeadLetter{Id: "a"}}}, "a")
	_, err := l.Records().Of(t.Context(), Letter{DeadLetter: &esbnodev1.DeadLetter{Id: "gone"}})
	if err == nil || !strings.Contains(err.Error(), "has just been removed") {
		t.Fatalf("got %v", err)
	}
}

func TestFailedSearchIsNotAnEmptyOne(t *testing.T) {
	l := newLab(t)
	l.put("a")
	ctx, cancel := context.WithCancel(t.Context())
	var last error
	for _, last = range l.Find(ctx, 0, func(*esbnodev1.DeadLetter) bool { cancel(); return true }) {
	}
	if cancel(); !errors.Is(last, context.Canceled) {
		t.Fatalf("got %v", last)
	}
}
