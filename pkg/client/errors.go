package client

import (
	"context"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	"github.com/esbnode/esbnode/internal/wire"
	"github.com/esbnode/esbnode/pkg/nmr"
	esbnodev1 "github.com/esbnode/esbnode/proto/esbnode/v1"
)

func explainUnary(ctx context.Context, method string, request, response any,
	conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption,
) error {
	var node peer.Peer
	err := invoke(ctx, method, request, response, conn, append(options, grpc.Peer(&node))...)
	return explain(err, conn.Target(), node.Addr != nil)
}

func explainStream(ctx context.Context, desc *grpc.StreamDesc, conn *grpc.ClientConn,
	method string, open grpc.Streamer, options ...grpc.CallOption,
) (grpc.ClientStream, error) {
	stream, err := open(ctx, desc, conn, method, options...)
	if err != nil {
		return nil, explain(err, conn.Target(), false)
	}
	return explainedStream{stream, conn.Target()}, nil
}

type explainedStream struct {
	grpc.ClientStream
	address string
}

func (s explainedStream) RecvMsg(message any) error {
	return explain(s.ClientStream.RecvMsg(message), s.address, true)
}

// explain returns the failure that a status carries or amounts to. Reached says whether the request left.
func explain(err error, address string, reached bool) error {
	s, isStatus := status.FromError(err)
	if err == nil || !isStatus {
		return err
	}
	for _, detail := range s.Details() {
		if failure, ok := detail.(*esbnodev1.Failure); ok {
			return wire.ToFailure(failure)
		}
	}
	switch code := s.Code(); {
	case code == codes.Unavailable && reached:
		return nmr.Errorf(nmr.CodeOutcomeUnknown, "lost the node at %s during the request: %s", address, s.Message())
	case code == codes.Unavailable:
		return nmr.Errorf(nmr.CodeUnavailable, "cannot reach a node at %s: %s", address, innermost(s.Message()))
	case code == codes.DeadlineExceeded && reached:
		return nmr.AsFailure(context.DeadlineExceeded)
	case code == codes.DeadlineExceeded:
		return nmr.Errorf(nmr.CodeDeadline, "cannot reach a node at %s: no connection in time", address)
	case code == codes.Canceled:
		return nmr.AsFailure(context.Canceled)
	case code == codes.ResourceExhausted:
		return nmr.Errorf(nmr.CodeTooLarge, "the request is past the node's size limit: %s", s.Message())
	}
	return err
}

// innermost takes off the wrapping that gRPC puts around the reason for a failed connection.
func innermost(reason string) string {
	for _, wrapping := range []string{`connection error: desc = "`, "transport: ", "Error while dialing: "} {
		reason = strings.TrimPrefix(reason, wrapping)
	}
	reason = strings.TrimSuffix(reason, `"`)
	if strings.Contains(reason, "server preface") {
		reason += " (does it need TLS, or is this not its gRPC port?)"
	}
	return reason
}
