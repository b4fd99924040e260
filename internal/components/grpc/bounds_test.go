package grpcbinding

import (
	"errors"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/dynamicpb"
	"google.golang.org/protobuf/types/known/anypb"
	"google.golang.org/protobuf/types/known/structpb"
)

func TestTranscodingIsBounded(t *testing.T) {
	known := types{dynamicpb.NewTypes(nil)}
	refused := func(m proto.Message) bool {
		_, err := known.toJSON(must(proto.Marshal(m)), m.ProtoReflect().Descriptor())
		if err != nil && !errors.Is(err, errTooMany) {
			t.Fatal(err)
		}
		return err != nil
	}
	list, packed := structpb.NewNullValue(), must(anypb.New(structpb.NewNullValue()))
	for levels := 1; levels <= maxDepth; levels++ {
		equal(t, "nested lists are refused", refused(list), 2*levels-1 > maxDepth)
		equal(t, "nested Anys are refused", refused(packed), levels*anyDepth >= maxDepth)
		list, packed = structpb.NewListValue(&structpb.ListValue{Values: []*structpb.Value{list}}), must(anypb.New(packed))
	}

	value := list.ProtoReflect().Descriptor()
	_, err := known.fromJSON([]byte("["+strings.Repeat("{},", maxValues)+"{}]"), value, false)
	equal(t, "many objects are refused", errors.Is(err, errTooMany), true)
	_, err = known.fromJSON([]byte("["+strings.Repeat("0,", maxValues)+"0]"), value, false)
	equal(t, "many numbers are refused", errors.Is(err, errTooMany), true)
	for count, want := range map[int]bool{maxValues / 2: false, maxValues: true} {
		equal(t, "packed numbers are refused", refused(&descriptorpb.SourceCodeInfo_Location{Path: make([]int32, count)}), want)
	}
	equal(t, "braces in a string", second(known.fromJSON([]byte(`"\"`+strings.Repeat("{", 2*maxValues)+`"`), value, false)), nil)
}
