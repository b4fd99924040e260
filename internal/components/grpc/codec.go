package grpcbinding

import (
	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/mem"
)

// frame is one gRPC message, unparsed.
type frame []byte

// codec passes frames untouched, and leaves any other message to protobuf.
type codec struct{}

// Name is empty, so that requests have the plain content type application/grpc.
func (codec) Name() string { return "" }

func (codec) Marshal(message any) (mem.BufferSlice, error) {
	if f, raw := message.(frame); raw {
		return mem.BufferSlice{mem.SliceBuffer(f)}, nil
	}
	return encoding.GetCodecV2(proto.Name).Marshal(message)
}

func (codec) Unmarshal(data mem.BufferSlice, message any) error {
	if f, raw := message.(*frame); raw {
		*f = data.Materialize()
		return nil
	}
	return encoding.GetCodecV2(proto.Name).Unmarshal(data, message)
}
