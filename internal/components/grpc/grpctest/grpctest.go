// Package grpctest is a gRPC backend for tests. It serves part of grpc.testing.TestService.
package grpctest

import (
	"context"
	"encoding/base64"
	"errors"
	"io"
	"net"
	"strings"
	"sync/atomic"
	"testing"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	pb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/reflection"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/types/descriptorpb"
)

// Block is the payload of a request that the backend sits on until the call ends.
const Block = "block"

// Backend echoes payloads, and fails with a request's response_status. It returns the
// metadata x-NAME as the header x-NAME and as the trailer t-NAME.
type Backend struct {
	pb.UnimplementedTestServiceServer
	*grpc.Server
	Addr string
	// Blocked gets the context of each call that is blocked.
	Blocked chan context.Context
	// Calls counts calls, and Streamed the responses that StreamingOutputCall has written.
	Calls, Streamed atomic.Int64
	last            atomic.Pointer[metadata.MD]
}

// New returns a backend that does not listen yet, and has no reflection.
func New(options ...grpc.ServerOption) *Backend {
	b := &Backend{Server: grpc.NewServer(options...), Blocked: make(chan context.Context, 64)}
	pb.RegisterTestServiceServer(b.Server, b)
	return b
}

// Start returns a listening backend with reflection.
func Start(t testing.TB, options ...grpc.ServerOption) *Backend {
	b := New(options...)
	reflection.Register(b.Server)
	return b.Listen(t, "127.0.0.1:0")
}

// Listen serves until the test ends.
func (b *Backend) Listen(t testing.TB, address string) *Backend {
	t.Helper()
	listener, err := net.Listen("tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	b.Addr = listener.Addr().String()
	go func() { _ = b.Serve(listener) }()
	t.Cleanup(b.Stop)
	return b
}

// Metadata returns that of the latest call.
func (b *Backend) Metadata() metadata.MD { return *b.last.Load() }

func (b *Backend) begin(ctx context.Context) {
	md, _ := metadata.FromIncomingContext(ctx)
	b.last.Store(&md)
	b.Calls.Add(1)
	for key, values := range md {
		if name, echoed := strings.CutPrefix(key, "x-"); echoed {
			_ = grpc.SetHeader(ctx, metadata.MD{key: values})
			_ = grpc.SetTrailer(ctx, metadata.MD{"t-" + name: values})
		}
	}
}

func (b *Backend) obey(ctx context.Context, payload *pb.Payload, wanted *pb.EchoStatus) error {
	if string(payload.GetBody()) == Block {
		b.Blocked <- ctx
		<-ctx.Done()
		return status.FromContextError(ctx.Err()).Err()
	}
	if wanted == nil {
		return nil
	}
	return Status(codes.Code(wanted.Code), wanted.Message).Err()
}

// Status is what the backend fails with.
func Status(code codes.Code, message string) *status.Status {
	detailed, _ := status.New(code, message).WithDetails(&errdetails.ErrorInfo{Reason: "ASKED"})
	return detailed
}

// UnaryCall answers with response_size zeros if that is set.
func (b *Backend) UnaryCall(ctx context.Context, request *pb.SimpleRequest) (*pb.SimpleResponse, error) {
	b.begin(ctx)
	response := &pb.SimpleResponse{Payload: request.Payload}
	if request.ResponseSize > 0 {
		response.Payload = &pb.Payload{Body: make([]byte, request.ResponseSize)}
	}
	return response, b.obey(ctx, request.Payload, request.ResponseStatus)
}

// FullDuplexCall answers the end of the requests with the payload "bye".
func (b *Backend) FullDuplexCall(stream pb.TestService_FullDuplexCallServer) error {
	b.begin(stream.Context())
	for {
		request, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return stream.Send(&pb.StreamingOutputCallResponse{Payload: Payload("bye")})
		}
		if err == nil {
			err = b.obey(stream.Context(), request.Payload, request.ResponseStatus)
		}
		if err == nil {
			err = stream.Send(&pb.StreamingOutputCallResponse{Payload: request.Payload})
		}
		if err != nil {
			return err
		}
	}
}

// StreamingInputCall adds up the payloads' sizes.
func (b *Backend) StreamingInputCall(stream pb.TestService_StreamingInputCallServer) error {
	b.begin(stream.Context())
	for total := 0; ; {
		request, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return stream.SendAndClose(&pb.StreamingInputCallResponse{AggregatedPayloadSize: int32(total)})
		} else if err != nil {
			return err
		}
		total += len(request.GetPayload().GetBody())
	}
}

// StreamingOutputCall writes a response of each size, as fast as it may.
func (b *Backend) StreamingOutputCall(request *pb.StreamingOutputCallRequest, stream pb.TestService_StreamingOutputCallServer) error {
	b.begin(stream.Context())
	for _, response := range request.ResponseParameters {
		if err := stream.Send(&pb.StreamingOutputCallResponse{Payload: &pb.Payload{Body: make([]byte, response.Size)}}); err != nil {
			return err
		}
		b.Streamed.Add(1)
	}
	return nil
}

// Payload returns a payload of the text.
func Payload(text string) *pb.Payload { return &pb.Payload{Body: []byte(text)} }

// DescriptorSet describes the service, as the setting of that name does.
func DescriptorSet() string {
	set := &descriptorpb.FileDescriptorSet{File: []*descriptorpb.FileDescriptorProto{
		protodesc.ToFileDescriptorProto(pb.File_grpc_testing_test_proto),
		protodesc.ToFileDescriptorProto(pb.File_grpc_testing_empty_proto),
		protodesc.ToFileDescriptorProto(pb.File_grpc_testing_messages_proto),
	}}
	data, _ := proto.Marshal(set) // generated descriptors are sound
	return base64.StdEncoding.EncodeToString(data)
}

// Dial returns a connection, in plain text unless an option says otherwise, that is closed after the test.
func Dial(t testing.TB, address string, options ...grpc.DialOption) *grpc.ClientConn {
	t.Helper()
	conn, err := grpc.NewClient(address, append([]grpc.DialOption{grpc.WithTransportCredentials(insecure.NewCredentials())}, options...)...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}
