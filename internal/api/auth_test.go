package api_test

import (
	"context"
	"net"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/esbnode/esbnode/internal/api"
	"github.com/esbnode/esbnode/internal/secure"
)

// servedMethods asks the server what it serves, so that no later service escapes the test.
func servedMethods(t *testing.T, l *listener) (methods []string) {
	t.Helper()
	stream, err := grpc_reflection_v1.NewServerReflectionClient(l.conn).ServerReflectionInfo(bearing(t, clientToken))
	if err != nil {
		t.Fatal(err)
	}
	_ = stream.Send(&grpc_reflection_v1.ServerReflectionRequest{MessageRequest: &grpc_reflection_v1.ServerReflectionRequest_ListServices{}})
	listed, err := stream.Recv()
	if err != nil {
		t.Fatal(err)
	}
	for _, service := range listed.GetListServicesResponse().GetService() {
		descriptor, err := protoregistry.GlobalFiles.FindDescriptorByName(protoreflect.FullName(service.Name))
		if err != nil {
			t.Fatal(err)
		}
		all := descriptor.(protoreflect.ServiceDescriptor).Methods()
		for i := range all.Len() {
			methods = append(methods, "/"+service.Name+"/"+string(all.Get(i).Name()))
		}
	}
	return methods
}

// refusalOf sends an empty request, and returns OK unless it is the token that is refused.
func refusalOf(ctx context.Context, l *listener, method string) codes.Code {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := l.conn.NewStream(ctx, &grpc.StreamDesc{ServerStreams: true}, method)
	if err != nil {
		return status.Code(err)
	}
	_ = stream.SendMsg(&emptypb.Empty{})
	if code := status.Code(stream.RecvMsg(&emptypb.Empty{})); code == codes.Unauthenticated || code == codes.PermissionDenied {
		return code
	}
	return codes.OK
}

func TestEveryMethodNeedsItsRole(t *testing.T) {
	l := listen(t, echoing())
	methods := servedMethods(t, l)
	if len(methods) < 19 {
		t.Fatalf("reflection lists only %v", methods)
	}
	for _, method := range append(methods, "/unknown.Service/Method", "/grpc.health.v1.Health/x/Check") {
		stranger, client, plugin := codes.Unauthenticated, codes.PermissionDenied, codes.PermissionDenied
		switch {
		case strings.HasPrefix(method, "/grpc.health.v1.Health/") && strings.Count(method, "/") == 2:
			stranger, client, plugin = codes.OK, codes.OK, codes.OK
		case strings.HasPrefix(method, "/esbnode.v1.Bus/"), strings.HasPrefix(method, "/grpc.reflection."):
			client, plugin = codes.OK, codes.OK
		case strings.HasPrefix(method, "/esbnode.v1.Plugins/"):
			plugin = codes.OK
		}
		for header, want := range map[string]codes.Code{
			"": stranger, "Bearer": stranger, "Bearer wrong": stranger, "Basic " + adminToken: stranger,
			"Bearer " + clientToken: client, "Bearer " + pluginToken: plugin, "Bearer " + adminToken: codes.OK, "bearer " + adminToken: codes.OK,
		} {
			ctx := t.Context()
			if header != "" {
				ctx = metadata.AppendToOutgoingContext(ctx, "authorization", header)
			}
			if got := refusalOf(ctx, l, method); got != want {
				t.Errorf("%s with %q: got %s, want %s", method, header, got, want)
			}
		}
	}
}

func TestCheckExposure(t *testing.T) {
	tokens, _ := secure.NewTokens(map[secure.Role][]string{secure.RoleAdmin: {adminToken}})
	for ip, exposed := range map[string]bool{"127.0.0.1": false, "::1": false, "0.0.0.0": true, "::": true, "192.0.2.1": true} {
		address := &net.TCPAddr{IP: net.ParseIP(ip), Port: 9090}
		if err := api.CheckExposure(address, secure.Tokens{}, false); (err != nil) != exposed {
			t.Errorf("%s without tokens: %v", address, err)
		}
		if api.CheckExposure(address, tokens, false) != nil || api.CheckExposure(address, secure.Tokens{}, true) != nil {
			t.Errorf("%s is refused with tokens or with insecure", address)
		}
	}
}
