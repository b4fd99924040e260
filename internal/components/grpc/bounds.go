package grpcbinding

import (
	"errors"
	"fmt"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/anypb"

	"github.com/esbnode/esbnode/pkg/nmr"
)

// These bound what is transcoded. Two bytes on the wire make a message that takes hundreds in memory.
const (
	maxValues = 250_000
	maxDepth  = 100
	// anyDepth is how many levels an Any counts for, since each copies all that it holds.
	anyDepth = 10

	largeBytes  = 16 << 10
	largeAtOnce = 2
)

var errTooMany = fmt.Errorf("is too large to transcode: it holds more than %d values, or nests them more than %d deep", maxValues, maxDepth)

// codeFor returns the code for an error in transcoding.
func codeFor(err error, otherwise string) string {
	if errors.Is(err, errTooMany) {
		return nmr.CodeTooLarge
	}
	return otherwise
}

// countValues counts the messages and scalars in data, and leaves what is malformed for the decoder to refuse.
func (t types) countValues(data []byte, as protoreflect.MessageDescriptor, depth int) int {
	if depth <= 0 {
		return maxValues + 1
	}
	if as.FullName() == "google.protobuf.Any" {
		var packed anypb.Any
		_ = proto.Unmarshal(data, &packed)
		if held, err := t.FindMessageByURL(packed.TypeUrl); err == nil {
			return 1 + t.countValues(packed.Value, held.Descriptor(), depth-anyDepth)
		}
	}
	count := 1
	for len(data) > 0 && count <= maxValues {
		number, kind, size := protowire.ConsumeField(data)
		if size < 0 {
			break
		}
		_, _, tagSize := protowire.ConsumeTag(data)
		inner := data[tagSize:size] // a group's fields follow its tag
		if kind == protowire.BytesType {
			inner, _ = protowire.ConsumeBytes(inner)
		}
		switch field := as.Fields().ByNumber(number); {
		case field == nil:
		case field.Message() != nil:
			count += t.countValues(inner, field.Message(), depth-1)
		case kind == protowire.BytesType && field.IsList():
			count += countPacked(inner, field.Kind())
		default:
			count++
		}
		data = data[size:]
	}
	return count
}

func countPacked(data []byte, kind protoreflect.Kind) (count int) {
	switch kind {
	case protoreflect.StringKind, protoreflect.BytesKind:
		return 1
	case protoreflect.FloatKind, protoreflect.Fixed32Kind, protoreflect.Sfixed32Kind:
		return len(data) / 4
	case protoreflect.DoubleKind, protoreflect.Fixed64Kind, protoreflect.Sfixed64Kind:
		return len(data) / 8
	}
	for _, b := range data {
		if b < 0x80 { // the last byte of a varint
			count++
		}
	}
	return count
}

// gate lets only a few large messages be transcoded at once. That takes CPU alone, so the wait is short.
type gate chan struct{}

func (g gate) enter(bytes int) (leave func()) {
	if bytes < largeBytes {
		return func() {}
	}
	g <- struct{}{}
	return func() { <-g }
}

// countJSONValues counts those of a JSON text.
func countJSONValues(text []byte) (count int) {
	quoted := false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case !quoted && (c == '{' || c == '[' || c == ','):
			count++
		}
	}
	return count
}
