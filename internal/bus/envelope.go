package bus

import (
	"errors"
	"fmt"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/esbnode/esbnode/internal/kafka"
	"github.com/esbnode/esbnode/pkg/nmr"
	wirev1 "github.com/esbnode/esbnode/proto/esbnode/wire/v1"
)

const envelopeVersion = 1

// maxPooledBytes keeps a small record from tying up a large buffer while it waits for Kafka.
const maxPooledBytes = 16 << 10

var errOtherVersion = errors.New("the record is of another format version")

// post hands an envelope to Kafka's client. done, unless nil, hears how that went and must not block.
func (b *Bus) post(p kafka.Partition, key []byte, envelope *wirev1.Envelope, deadline time.Time, done func(error)) {
	envelope.Version = envelopeVersion
	buffer, _ := b.buffers.Get().(*[]byte)
	if buffer == nil {
		buffer = new([]byte)
	}
	value, err := proto.MarshalOptions{}.MarshalAppend(*buffer, envelope)
	if err == nil {
		b.kafka.Post(p, kafka.Record{Key: key, Value: value}, deadline, func(err error) {
			if cap(value) <= maxPooledBytes {
				*buffer = value[:0]
				b.buffers.Put(buffer)
			}
			if done != nil {
				done(err)
			}
		})
	} else if done != nil {
		done(fmt.Errorf("%w: %w", kafka.ErrNotStored, err))
	}
}

func decode(value []byte) (*wirev1.Envelope, error) {
	envelope := &wirev1.Envelope{}
	if err := proto.Unmarshal(value, envelope); err != nil {
		return nil, err
	}
	switch {
	case envelope.Version > envelopeVersion:
		return nil, fmt.Errorf("%w: %d, where this node reads %d", errOtherVersion, envelope.Version, envelopeVersion)
	case envelope.Version == 0 || envelope.Content == nil:
		return nil, errors.New("the record is not an envelope")
	}
	return envelope, nil
}

func decodeSend(value []byte) (*wirev1.Send, error) {
	envelope, err := decode(value)
	if err == nil && envelope.GetSend().GetMessage() == nil {
		err = errors.New("the record is not a send")
	}
	return envelope.GetSend(), err
}

// notStored explains an append that certainly left nothing in Kafka.
func notStored(service string, err error) *nmr.Failure {
	code := nmr.CodeUnavailable
	if errors.Is(err, kafka.ErrBacklog) {
		code = nmr.CodeOverloaded
	} else if errors.Is(err, kafka.ErrTooLarge) {
		code = nmr.CodeTooLarge
	}
	return refusal(code, service, "Kafka did not take the message: %v", err)
}

// receive handles a record of the node's calls or replies. It does not block.
func (b *Bus) receive(from kafka.Partition, record kafka.Record) {
	envelope, err := decode(record.Value)
	switch content := envelope.GetContent().(type) {
	case *wirev1.Envelope_Call:
		b.accept(content.Call, len(record.Value))
	case *wirev1.Envelope_Reply:
		reply := content.Reply
		if reply.Process != b.waiting.process || !b.waiting.settle(reply.Serial, answer{reply: reply}) {
			b.metrics.dropped.lateReply.Add(1)
		}
	case *wirev1.Envelope_Close:
		b.hearClose(content.Close)
	case *wirev1.Envelope_Cancel:
		b.serving.cancel(content.Cancel.Origin)
	case *wirev1.Envelope_Send:
		b.setAside(from, record, errors.New("the record is a send, in the wrong partition"))
	default:
		b.setAside(from, record, err)
	}
}
