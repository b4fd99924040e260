package kafka_test

import (
	"context"
	"errors"
	"sync"
	"testing"
	"time"

	kafkago "github.com/segmentio/kafka-go"

	"github.com/esbnode/esbnode/internal/kafka"
	"github.com/esbnode/esbnode/internal/kafka/kafkatest"
)

// BenchmarkAppendThenFetch moves one 1 KiB record at a time, beside kafka-go's Client doing the same.
func BenchmarkAppendThenFetch(b *testing.B) {
	brokers, value := kafkatest.Brokers(b), make([]byte, 1024)
	c := kafkatest.Dial(b, brokers)
	b.Run("ours", func(b *testing.B) {
		p := create(b, c, kafka.Topic{})
		b.ReportAllocs()
		for b.Loop() {
			offset, err := c.Append(b.Context(), p, kafka.Record{Value: value})
			must(b, err)
			_, err = c.Fetch(b.Context(), p, offset, time.Second)
			must(b, err)
		}
	})
	b.Run("kafka-go", func(b *testing.B) {
		p, transport := create(b, c, kafka.Topic{}), &kafkago.Transport{}
		defer transport.CloseIdleConnections()
		bare := &kafkago.Client{Addr: kafkago.TCP(brokers...), Transport: transport}
		b.ReportAllocs()
		for b.Loop() {
			records := kafkago.NewRecordReader(kafkago.Record{Value: kafkago.NewBytes(value)})
			stored, err := bare.Produce(b.Context(), &kafkago.ProduceRequest{Topic: p.Topic, RequiredAcks: kafkago.RequireAll, Records: records})
			must(b, err)
			must(b, stored.Error)
			fetched, err := bare.Fetch(b.Context(), &kafkago.FetchRequest{Topic: p.Topic, Offset: stored.BaseOffset, MinBytes: 1, MaxBytes: 1 << 20})
			must(b, err)
			r, err := fetched.Records.ReadRecord()
			must(b, err)
			_, err = kafkago.ReadAll(r.Value)
			must(b, errors.Join(err, r.Value.Close()))
		}
	})
}

// BenchmarkThroughput has 256 senders append 1 KiB records, and ends when a reader has them all.
func BenchmarkThroughput(b *testing.B) {
	c, p := setup(b, kafka.Topic{})
	r := kafka.Record{Value: make([]byte, 1024)}
	ctx, cancel := context.WithCancelCause(b.Context())
	defer cancel(nil)
	b.ReportAllocs()
	b.SetBytes(1024)
	b.ResetTimer()
	var senders sync.WaitGroup
	for sender := range 256 {
		senders.Go(func() {
			for i := sender; i < b.N; i += 256 {
				if _, err := c.Append(ctx, p, r); err != nil {
					cancel(err)
				}
			}
		})
	}
	for next := int64(0); next < int64(b.N); {
		batch, err := c.Fetch(ctx, p, next, time.Second)
		must(b, errors.Join(err, context.Cause(ctx)))
		next = batch.Next
	}
	senders.Wait()
}
