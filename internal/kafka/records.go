package kafka

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"
	"time"

	"github.com/segmentio/kafka-go/protocol"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// kafka-go's own codec for record batches cannot set a producer's identity, and hides a batch's last offset.
const (
	lengthEnd        = 12 // a batch's length counts from here
	checksumEnd      = 21 // and its checksum from here
	batchHeaderBytes = 61
	recordOverhead   = 32 // at most, beside the key and the value

	// maxRecordBytes keeps a request below the 100 MiB at which a broker hangs up without a word.
	maxRecordBytes = 96 << 20
)

var errCorrupt = errors.New("a record batch is corrupt")

func (r *Record) size() int { return len(r.Key) + len(r.Value) + recordOverhead }

func checksum(batch []byte) int32 {
	return int32(crc32.Checksum(batch[checksumEnd:], crc32.MakeTable(crc32.Castagnoli)))
}

// encoder builds one uncompressed batch, after the four bytes of length that precede it in a request.
type encoder struct {
	buffer        []byte
	count         int
	first, latest int64 // timestamps
}

func newEncoder(buffer []byte) encoder {
	return encoder{buffer: append(buffer[:0], make([]byte, 4+batchHeaderBytes)...)}
}

func (e *encoder) add(r *Record, now time.Time) {
	if !r.Time.IsZero() {
		now = r.Time
	}
	at := now.UnixMilli()
	if e.count == 0 {
		e.first = at
	}
	e.latest = max(e.latest, at)

	var scratch [recordOverhead]byte
	head := append(scratch[:0], 0) // attributes
	head = binary.AppendVarint(head, at-e.first)
	head = binary.AppendVarint(head, int64(e.count))
	head = binary.AppendVarint(head, nullableLength(r.Key))
	beforeKey := len(head)
	head = binary.AppendVarint(head, nullableLength(r.Value))

	b := binary.AppendVarint(e.buffer, int64(len(head)+len(r.Key)+len(r.Value)+1))
	b = append(append(b, head[:beforeKey]...), r.Key...)
	b = append(append(b, head[beforeKey:]...), r.Value...)
	e.buffer = append(b, 0) // no headers
	e.count++
}

func nullableLength(b []byte) int64 {
	if b == nil {
		return -1
	}
	return int64(len(b))
}

// seal writes the header. It may be called again with another identity.
func (e *encoder) seal(id identity) {
	batch := e.buffer[4:]
	header := kmsg.RecordBatch{
		Length:               int32(len(batch) - lengthEnd),
		PartitionLeaderEpoch: -1,
		Magic:                2,
		LastOffsetDelta:      int32(e.count - 1),
		FirstTimestamp:       e.first,
		MaxTimestamp:         e.latest,
		ProducerID:           id.producer,
		ProducerEpoch:        id.epoch,
		FirstSequence:        id.sequence,
		NumRecords:           int32(e.count),
	}
	header.AppendTo(batch[:0])
	binary.BigEndian.PutUint32(batch[checksumEnd-4:], uint32(checksum(batch)))
	binary.BigEndian.PutUint32(e.buffer, uint32(len(batch)))
}

// decode adds the records at or after b.Next, which point into data, and moves b.Next past each whole batch.
func (b *Batch) decode(data []byte) error {
	for len(data) >= lengthEnd {
		size := lengthEnd + int64(binary.BigEndian.Uint32(data[lengthEnd-4:]))
		if size > int64(len(data)) {
			break // the broker cuts the last batch off at the byte limit
		}
		var header kmsg.RecordBatch
		if header.ReadFrom(data[:size]) != nil || header.Magic != 2 || header.CRC != checksum(data[:size]) {
			return errCorrupt
		}
		if !protocol.Attributes(header.Attributes).Control() {
			if err := b.decodeRecords(&header); err != nil {
				return err
			}
		}
		// The header keeps its last offset even when compaction has removed that record.
		b.Next = max(b.Next, header.FirstOffset+int64(header.LastOffsetDelta)+1)
		data = data[size:]
	}
	return nil
}

func (b *Batch) decodeRecords(header *kmsg.RecordBatch) error {
	data, err := decompress(header)
	if err != nil {
		return err
	}
	b.Records = slices.Grow(b.Records, min(max(int(header.NumRecords), 0), len(data)))
	var r kmsg.Record
	for range header.NumRecords {
		length, n := binary.Varint(data)
		if n <= 0 || length < 0 || length > int64(len(data)-n) || r.ReadFrom(data[:n+int(length)]) != nil {
			return errCorrupt
		}
		data = data[n+int(length):]
		offset := header.FirstOffset + int64(r.OffsetDelta)
		if offset < b.Next {
			continue
		}
		at := header.FirstTimestamp + r.TimestampDelta64
		b.Records = append(b.Records, Record{Offset: offset, Time: time.UnixMilli(at), Key: r.Key, Value: r.Value})
	}
	return nil
}

// decompress serves topics whose compression.type makes the broker compress what we send.
func decompress(header *kmsg.RecordBatch) ([]byte, error) {
	compression := protocol.Attributes(header.Attributes).Compression()
	if compression == 0 || header.NumRecords == 0 {
		return header.Records, nil
	}
	codec := compression.Codec()
	if codec == nil {
		return nil, fmt.Errorf("a record batch has the unknown compression %d", compression)
	}
	reader := codec.NewReader(bytes.NewReader(header.Records))
	defer func() { _ = reader.Close() }()
	return io.ReadAll(io.LimitReader(reader, maxRecordBytes))
}
