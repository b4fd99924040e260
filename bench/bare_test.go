//go:build realkafka

package bench

import (
	"context"
	"errors"
	"io"
	"sync"
	"testing"
	"time"

	kafkago "github.com/segmentio/kafka-go"

	"github.com/esbnode/esbnode/internal/kafka"
	"github.com/esbnode/esbnode/internal/kafka/kafkatest"
)

const (
	pollWait   = 2 * time.Second
	fetchBytes = 1 << 20
)

// realBrokers refuses the embedded broker, whose figures would pass for Kafka's.
func realBrokers(b *testing.B) []string {
	b.Helper()
	if !kafkatest.Real() {
		b.Fatalf("this benchmark needs Apache Kafka: set %s to what scripts/kafka start prints", kafkatest.Env)
	}
	return kafkatest.Brokers(b)
}

// bareTopic is one partition, used through kafka-go alone.
type bareTopic interface {
	// produce stores one batch at once, with acks=all.
	produce(values ...[]byte) error
	// fetch is one long poll from where the last one ended.
	fetch(each func(value []byte)) error
}

// bareWays are kafka-go's two low-level interfaces. The bus is compared with whichever is faster in the run.
var bareWays = []struct {
	name string
	open func(b *testing.B, broker, topic string) bareTopic
}{{"conn", openConn}, {"client", openClient}}

// follow makes a topic, and passes its values to each until the benchmark ends.
func follow(b *testing.B, open func(*testing.B, string, string) bareTopic, each func(value []byte)) bareTopic {
	brokers, name := realBrokers(b), kafkatest.Cluster(b)+".bare"
	admin := kafkatest.Dial(b, brokers)
	must(b, admin.EnsureTopics(b.Context(), kafka.Topic{Name: name, Partitions: 1}))
	_, _, err := admin.Offsets(b.Context(), kafka.Partition{Topic: name}) // returns once there is a leader
	must(b, err)

	var reading sync.WaitGroup
	b.Cleanup(reading.Wait)
	topic := open(b, brokers[0], name)
	reading.Go(func() {
		for b.Context().Err() == nil {
			if err := topic.fetch(each); err != nil && b.Context().Err() == nil {
				b.Errorf("fetching from %s: %v", name, err)
				return
			}
		}
	})
	return topic
}

type connTopic struct {
	dial           func() (*kafkago.Conn, error)
	writer, reader *kafkago.Conn
	next           int64
}

func openConn(b *testing.B, broker, topic string) bareTopic {
	ctx := b.Context()
	t := &connTopic{dial: func() (*kafkago.Conn, error) {
		conn, err := kafkago.DialLeader(ctx, "tcp", broker, topic, 0)
		if err == nil {
			context.AfterFunc(ctx, func() { _ = conn.Close() })
		}
		return conn, err
	}}
	var err error
	t.writer, err = t.dial()
	must(b, err)
	must(b, t.writer.SetRequiredAcks(int(kafkago.RequireAll)))
	must(b, t.connectReader())
	return t
}

func (t *connTopic) connectReader() (err error) {
	if t.reader, err = t.dial(); err == nil {
		_, err = t.reader.Seek(t.next, kafkago.SeekAbsolute|kafkago.SeekDontCheck)
	}
	return err
}

func (t *connTopic) produce(values ...[]byte) error {
	messages := make([]kafkago.Message, len(values))
	for i, value := range values {
		messages[i].Value = value
	}
	_, err := t.writer.WriteMessages(messages...)
	return err
}

func (t *connTopic) fetch(each func([]byte)) error {
	batch := t.reader.ReadBatchWith(kafkago.ReadBatchConfig{MinBytes: 1, MaxBytes: fetchBytes, MaxWait: pollWait})
	for message, err := batch.ReadMessage(); err == nil; message, err = batch.ReadMessage() {
		t.next = message.Offset + 1
		each(message.Value)
	}
	switch err := batch.Close(); {
	case errors.Is(err, kafkago.RequestTimedOut): // how an empty poll ends
		return nil
	case errors.Is(err, io.ErrNoProgress): // now and then a Conn loses its place in the stream; kafka-go's Reader redials too
		_ = t.reader.Close()
		return t.connectReader()
	default:
		return err
	}
}

type clientTopic struct {
	ctx    context.Context
	client *kafkago.Client
	name   string
	next   int64
}

func openClient(b *testing.B, broker, topic string) bareTopic {
	transport := &kafkago.Transport{}
	b.Cleanup(transport.CloseIdleConnections)
	client := &kafkago.Client{Addr: kafkago.TCP(broker), Transport: transport, Timeout: 5 * pollWait}
	return &clientTopic{ctx: b.Context(), client: client, name: topic}
}

func (t *clientTopic) produce(values ...[]byte) error {
	records := make([]kafkago.Record, len(values))
	for i, value := range values {
		records[i].Value = kafkago.NewBytes(value)
	}
	response, err := t.client.Produce(t.ctx, &kafkago.ProduceRequest{
		Topic: t.name, RequiredAcks: kafkago.RequireAll, Records: kafkago.NewRecordReader(records...),
	})
	if err != nil {
		return err
	}
	return response.Error
}

func (t *clientTopic) fetch(each func([]byte)) error {
	response, err := t.client.Fetch(t.ctx, &kafkago.FetchRequest{
		Topic: t.name, Offset: t.next, MinBytes: 1, MaxBytes: fetchBytes, MaxWait: pollWait,
	})
	if err != nil {
		return err
	} else if response.Error != nil {
		return response.Error
	}
	for {
		record, err := response.Records.ReadRecord()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		value, err := kafkago.ReadAll(record.Value)
		if err = errors.Join(err, record.Value.Close()); err != nil {
			return err
		}
		t.next = record.Offset + 1
		each(value)
	}
}
