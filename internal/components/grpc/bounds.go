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
	maxNested = 250_000
	maxDepth  = 100
	// anyDepth is how many levels an Any counts for, since each copies all that it holds.
	anyDepth = 10
)

var errTooMany = fmt.Errorf("is too large to transcode: it holds more than %d messages, or nests them more than %d deep", maxNested, maxDepth)

// codeFor returns the code for an error in transcoding.
func codeFor(err error, otherwise string) string {
	if errors.Is(err, errTooMany) {
		return nmr.CodeTooLarge
	}
	return otherwise
}

// countNested counts the messages in data, and leaves what is malformed for the decoder to refuse.
func (t types) countNested(data []byte, as protoreflect.MessageDescriptor, depth int) int {
	if depth <= 0 {
		return maxNested + 1
	}
	if as.FullName() == "google.protobuf.Any" {
		var packed anypb.Any
		_ = proto.Unmarshal(data, &packed)
		if held, err := t.FindMessageByURL(packed.TypeUrl); err == nil {
			return 1 + t.countNested(packed.Value, held.Descriptor(), depth-anyDepth)
		}
	}
	count := 1
	for len(data) > 0 && count <= maxNested {
		number, kind, size := protowire.ConsumeField(data)
		if size < 0 {
			break
		}
		if field := as.Fields().ByNumber(number); field != nil && field.Message() != nil {
			_, _, tagSize := protowire.ConsumeTag(data)
			inner := data[tagSize:size] // a group's fields follow its tag
			if kind == protowire.BytesType {
				inner, _ = protowire.ConsumeBytes(inner)
			}
			count += t.countNested(inner, field.Message(), depth-1)
		}
		data = data[size:]
	}
	return count
}

// countObjects counts those of a JSON text.
func countObjects(text []byte) (count int) {
	quoted := false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case c == '{' && !quoted:
			count++
		}
	}
	return count
}
