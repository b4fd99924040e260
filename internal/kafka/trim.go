package kafka

import (
	"context"
	"errors"
	"fmt"

	kafkago "github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/protocol"
)

// Trim deletes the records below the offset before, which must not lie beyond the end of the partition.
// Kafka refuses it on a compacted topic. It retries as Fetch does.
func (c *Client) Trim(ctx context.Context, p Partition, before int64) error {
	if before <= 0 {
		return nil // Kafka would read -1 as "everything"
	}
	request := &trimRequest{
		Topics:    []trimTopic{{Name: p.Topic, Partitions: []trimPartition{{Index: int32(p.Index), Offset: before}}}},
		TimeoutMs: brokerTimeoutMs,
	}
	return c.atLeader(ctx, p, func(l leader) error {
		response, err := ask[*trimResponse](ctx, c.pool, l.addr, request)
		if err != nil {
			return err
		}
		if len(response.Topics) == 0 || len(response.Topics[0].Partitions) == 0 {
			return errNoAnswer
		}
		err = brokerError(response.Topics[0].Partitions[0].ErrorCode, "")
		if !errors.Is(err, kafkago.OffsetOutOfRange) {
			return err
		}
		if _, err = c.moveIntoRange(ctx, l, p, before); err != nil {
			return fmt.Errorf("trimming: %w", err)
		}
		return nil // already trimmed further
	})
}

// kafka-go lacks DeleteRecords, and takes new request types only in its process-wide table.
func init() { protocol.Register(&trimRequest{}, &trimResponse{}) }

type trimRequest struct {
	Topics    []trimTopic `kafka:"min=v0,max=v1"`
	TimeoutMs int32       `kafka:"min=v0,max=v1"`
}

type trimTopic struct {
	Name       string          `kafka:"min=v0,max=v1"`
	Partitions []trimPartition `kafka:"min=v0,max=v1"`
}

type trimPartition struct {
	Index  int32 `kafka:"min=v0,max=v1"`
	Offset int64 `kafka:"min=v0,max=v1"`
}

type trimResponse struct {
	ThrottleTimeMs int32          `kafka:"min=v0,max=v1"`
	Topics         []trimmedTopic `kafka:"min=v0,max=v1"`
}

type trimmedTopic struct {
	Name       string             `kafka:"min=v0,max=v1"`
	Partitions []trimmedPartition `kafka:"min=v0,max=v1"`
}

type trimmedPartition struct {
	Index        int32 `kafka:"min=v0,max=v1"`
	LowWatermark int64 `kafka:"min=v0,max=v1"`
	ErrorCode    int16 `kafka:"min=v0,max=v1"`
}

func (*trimRequest) ApiKey() protocol.ApiKey  { return protocol.DeleteRecords }
func (*trimResponse) ApiKey() protocol.ApiKey { return protocol.DeleteRecords }
