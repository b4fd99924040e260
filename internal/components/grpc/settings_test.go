package grpcbinding

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"testing"

	pb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/esbnode/esbnode/internal/components/grpc/grpctest"
	"github.com/esbnode/esbnode/pkg/components"
)

const stockProto = `syntax = "proto3";
package shop;
import "google/protobuf/timestamp.proto";
service Stock { rpc Reserve(Item) returns (Item); }
message Item { string sku = 1; google.protobuf.Timestamp until = 2; repeated Item parts = 3; }`

var stock = object{"stock.proto": stockProto}

func check(role *components.Role, settings object) (report components.Report) {
	role.Check(must(json.Marshal(settings)), &report)
	return report
}

func TestMistakesNameTheirCause(t *testing.T) {
	alone := must(proto.Marshal(&descriptorpb.FileDescriptorSet{
		File: []*descriptorpb.FileDescriptorProto{protodesc.ToFileDescriptorProto(pb.File_grpc_testing_test_proto)},
	}))
	component := New(Config{}).Component()
	wants := func(role *components.Role, settings object, path, text string) {
		t.Helper()
		if problems := check(role, settings).Problems; len(problems) != 1 || problems[0].Path != path {
			t.Errorf("got %v, want one problem at %q with %q", problems, path, text)
		} else {
			contains(t, problems[0].Text, text)
		}
	}
	for _, c := range []struct {
		settings   object
		path, text string
	}{
		{object{"protos": stock}, "", "give a method"},
		{object{"method": "shop.Stock.Reserve"}, "/method", "write it as shop.Stock/Reserve"},
		{object{"service": "shop.Stock/Reserve"}, "/service", "not a proto service's name"},
		{object{"service": "a.B", "method": "c.D/E"}, "/method", "is not of the service"},
		{object{"method": "shop.Stock/Reserv", "protos": stock}, "/method", `shop.Stock has no method Reserv: did you mean "Reserve"?`},
		{object{"service": "shop.Stok", "protos": stock}, "/service", `no service shop.Stok: did you mean "shop.Stock"?`},
		{object{"service": "shop.Item", "protos": stock}, "/service", "use shop.Stock"},
		{object{"service": "a.B", "protos": object{"a/b.proto": "syntax = \"proto3\";\nmessage {"}}, "/protos/a~1b.proto", "a/b.proto:2:9: syntax error"},
		{object{"service": "a.B", "protos": object{"b.proto": `import "c.proto";`}}, "/protos/b.proto", `the import "c.proto" is not in protos`},
		{object{"service": "a.B", "protos": object{"b.proto": `import "b.proto";`}}, "/protos/b.proto", "cycle"},
		{object{"service": "a.B", "descriptorSet": "stock.pb"}, "/descriptorSet", "illegal base64"},
		{object{"service": "a.B", "descriptorSet": "aGVsbG8="}, "/descriptorSet", "not a FileDescriptorSet"},
		{object{"service": "a.B", "descriptorSet": base64.StdEncoding.EncodeToString(alone)}, "/descriptorSet", `lacks the import "grpc/testing/empty.proto"`},
		{object{"service": "a.B", "descriptorSet": "aGVsbG8=", "protos": stock}, "/descriptorSet", "not both"},
	} {
		wants(component.Inbound, c.settings, c.path, c.text)
		c.settings["target"] = "stock:1"
		wants(component.Service, c.settings, c.path, c.text)
	}
	for _, address := range []string{"stock", "http://stock:1", "unix:/run/a.sock", "dns:///stock:1", ":1", "stock:0", "stock:70000"} {
		wants(component.Service, object{"target": address, "service": "a.B"}, "/target", "not a host and a port")
	}
	for name, value := range map[string]string{"grpc-timeout": "1S", "a b": "c", "a": "é", "a-bin": "!"} {
		wants(component.Service, object{"target": "a:1", "service": "a.B", "metadata": object{name: value}}, "/metadata/"+name, "the metadata")
	}
	wants(component.Service, object{"target": "a:1", "service": "a.B", "tls": object{"ca": "ca.pem"}}, "/tls", "no PEM certificate")
	wants(component.Inbound, object{"service": "a.B"}, "", "give protos or descriptorSet")
	for _, own := range []string{"esbnode.v1.Admin", "esbnode.wire.v1.Relay", "grpc.health.v1.Health", "grpc.reflection.v1.ServerReflection"} {
		wants(component.Inbound, object{"service": own, "protos": stock}, "/service", "belongs to the node")
	}
}

func TestInboundsClaimTheirServiceOrMethod(t *testing.T) {
	for want, settings := range map[string]object{
		"[] [{/service shop.Stock}]":         {"service": "shop.Stock", "protos": stock},
		"[] [{/service shop.Stock/Reserve}]": {"service": "shop.Stock", "method": "Reserve", "protos": object{"a.proto": "${config:a}"}},
		"[] [{/method " + unary + "}]":       {"method": unary, "descriptorSet": grpctest.DescriptorSet()},
	} {
		report := check(New(Config{}).Component().Inbound, settings)
		equal(t, "the report", fmt.Sprint(report.Problems, report.Claims), want)
	}
}
