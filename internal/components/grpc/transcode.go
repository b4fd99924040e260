package grpcbinding

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"

	_ "google.golang.org/genproto/googleapis/rpc/errdetails" // to show the usual status details as JSON
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/esbnode/esbnode/internal/expr"
	"github.com/esbnode/esbnode/pkg/nmr"
)

const (
	jsonType     = "application/json"
	protobufType = "application/protobuf"
)

// isProtobuf takes any other content type for JSON, since curl -d calls that a form.
func isProtobuf(contentType string) bool {
	media, _, _ := strings.Cut(contentType, ";")
	switch strings.ToLower(strings.TrimSpace(media)) {
	case protobufType, "application/x-protobuf", "application/vnd.google.protobuf":
		return true
	}
	return false
}

func isJSON(contentType string) bool { return strings.Contains(strings.ToLower(contentType), "json") }

// unpacked returns the body of m, less any Content-Encoding.
func unpacked(m *nmr.Message, limit int) ([]byte, error) {
	if len(m.Body) == 0 {
		return nil, nil
	}
	body, err := expr.Decompress(m, limit)
	if len(body) > limit {
		return nil, fmt.Errorf("unpacks to more than the message limit of %d bytes", limit)
	}
	return body, err
}

// types finds what an Any holds, among a schema's types and then the built-in ones.
type types struct{ *dynamicpb.Types }

func (t types) FindMessageByURL(url string) (protoreflect.MessageType, error) {
	if found, err := t.Types.FindMessageByURL(url); err == nil {
		return found, nil
	}
	return protoregistry.GlobalTypes.FindMessageByURL(url)
}

// fromJSON takes an empty text for an empty message. If lenient, it skips unknown fields.
func (t types) fromJSON(text []byte, as protoreflect.MessageDescriptor, lenient bool) (frame, error) {
	message := dynamicpb.NewMessage(as)
	if text = bytes.TrimSpace(bytes.TrimPrefix(text, []byte("\uFEFF"))); countJSONValues(text) > maxValues {
		return nil, errTooMany
	} else if len(text) > 0 {
		options := protojson.UnmarshalOptions{Resolver: t, DiscardUnknown: lenient, RecursionLimit: maxDepth}
		if err := options.Unmarshal(text, message); err != nil {
			return nil, fmt.Errorf("is not the JSON of a %s: %.500s", as.FullName(), protoCause(err))
		}
	}
	data, err := proto.MarshalOptions{Deterministic: true}.Marshal(message)
	if err != nil {
		return nil, fmt.Errorf("is not a whole %s: %s", as.FullName(), protoCause(err))
	}
	return data, nil
}

func (t types) toJSON(data frame, as protoreflect.MessageDescriptor) (text []byte, err error) {
	message := dynamicpb.NewMessage(as)
	if t.countValues(data, as, maxDepth) > maxValues {
		return nil, errTooMany
	}
	if err = (proto.UnmarshalOptions{Resolver: t}).Unmarshal(data, message); err == nil {
		text, err = t.marshalJSON(message)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot be read as a %s: %.500s", as.FullName(), protoCause(err))
	}
	return text, nil
}

// marshalJSON writes zeros too, so that a flow reads 0 where it would otherwise read null.
func (t types) marshalJSON(message proto.Message) ([]byte, error) {
	text, err := protojson.MarshalOptions{Resolver: t, EmitDefaultValues: true}.Marshal(message)
	if err != nil {
		return nil, err
	}
	var compact bytes.Buffer // protojson varies its spacing on purpose
	err = json.Compact(&compact, text)
	return compact.Bytes(), err
}
