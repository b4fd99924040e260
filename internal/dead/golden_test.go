package dead

import (
	"bytes"
	"os"
	"testing"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/esbnode/esbnode/internal/kafka"
	esbnodev1 "github.com/esbnode/esbnode/proto/esbnode/v1"
)

func goldenLetter() *esbnodev1.DeadLetter {
	return &esbnodev1.DeadLetter{
		Id: "letter-1", Service: "default/orders", MessageId: "m-1", Key: "customer-7", Attempts: 5, Node: "n",
		Cause:  &esbnodev1.Failure{Kind: "fault", Code: "sold-out", Message: "none left", Service: "default/stock", Detail: `{"sku":"a"}`},
		SentAt: &timestamppb.Timestamp{Seconds: 1_700_000_000}, DeadAt: &timestamppb.Timestamp{Seconds: 1_700_000_060, Nanos: 5},
	}
}

// Every later version must read these files. Add files, and never change one.
func TestStoredLetterStillOpens(t *testing.T) {
	l := newLab(t)
	entry, err := os.ReadFile("testdata/letter-v1.bin")
	must(t, err)
	send, err := os.ReadFile("../queue/testdata/send-v1.bin")
	must(t, err)
	key, topic := []byte("letter-1"), l.cluster+".dead"
	l.append(kafka.Partition{Topic: topic, Index: 1}, kafka.Record{Key: key, Value: []byte("replaced")}, kafka.Record{Key: key, Value: send})
	l.append(kafka.Partition{Topic: topic, Index: 0}, kafka.Record{Key: key, Value: entry})

	letters := l.page(0, 0, all)
	if len(letters) != 1 || !proto.Equal(letters[0].DeadLetter, goldenLetter()) {
		t.Fatalf("got %v", letters)
	}
	record, err := l.Records().Of(t.Context(), letters[0])
	if must(t, err); !bytes.Equal(record, send) {
		t.Fatalf("its record is %q", record)
	}
}
