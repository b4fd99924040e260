package grpcbinding

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"sync/atomic"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/stats"
	"google.golang.org/grpc/status"

	"github.com/esbnode/esbnode/pkg/nmr"
)

// call is an RPC to a backend or a peer. It records how far it got, since grpc-go
// reports a dead server, a broken connection and a server's own UNAVAILABLE alike.
type call struct {
	grpc.ClientStream
	ctx            context.Context
	name           string
	limit          int
	sent, answered atomic.Bool
	// oversized says that a response came, and was past the limit.
	oversized bool
}

type callKey struct{}

// begin sends the headers of a call whose responses may have limit bytes each. ctx must end after it.
func (c *connection) begin(ctx context.Context, method string, md metadata.MD, streaming bool, limit int) (*call, error) {
	rpc := &call{ctx: ctx, name: c.name, limit: limit}
	ctx = metadata.NewOutgoingContext(context.WithValue(ctx, callKey{}, rpc), md)
	var err error
	rpc.ClientStream, err = c.NewStream(ctx, &grpc.StreamDesc{ClientStreams: streaming, ServerStreams: streaming},
		method, grpc.MaxCallRecvMsgSize(limit))
	if err != nil {
		return nil, rpc.explain(err)
	}
	return rpc, nil
}

// explain returns a status only if the server gave it. For anything else it returns a failure, or the context's error.
func (c *call) explain(err error) error {
	if ended := c.ctx.Err(); errors.Is(ended, context.DeadlineExceeded) && !c.sent.Load() {
		return nmr.Errorf(nmr.CodeUnavailable, "cannot connect to %s in time", c.name)
	} else if ended != nil {
		return ended
	}
	switch st := status.Convert(err); {
	// The server's OK may have come before its response was found too large.
	case st.Code() == codes.ResourceExhausted && refusesSize(st) && (!c.answered.Load() || strings.Contains(st.Message(), strconv.Itoa(c.limit))):
		c.oversized = true
		return nmr.Errorf(nmr.CodeTooLarge, "a response of %s is past the message limit of %d bytes", c.name, c.limit)
	// A proxy in front of the server may answer in plain HTTP.
	case c.answered.Load(), strings.HasPrefix(st.Message(), "unexpected HTTP status code"):
		return err
	case st.Code() == codes.DeadlineExceeded:
		return context.DeadlineExceeded
	case strings.Contains(st.Message(), "header list size to send"):
		return nmr.Errorf(nmr.CodeTooLarge, "the metadata is more than %s takes: %s", c.name, st.Message())
	case !c.sent.Load():
		return nmr.Errorf(nmr.CodeUnavailable, "cannot connect to %s: %s", c.name, cause(st))
	default:
		return nmr.Errorf(nmr.CodeOutcomeUnknown, "the call to %s broke off after it was sent: %s", c.name, cause(st))
	}
}

// cause takes off grpc-go's wrapping.
func cause(st *status.Status) string {
	text := strings.TrimPrefix(st.Message(), "connection error: desc = ")
	return strings.TrimPrefix(strings.Trim(text, `"`), "transport: ")
}

// watcher follows a connection and its calls.
type watcher struct {
	// changes counts the transports that came and went.
	changes atomic.Uint64
}

func (*watcher) TagRPC(ctx context.Context, _ *stats.RPCTagInfo) context.Context   { return ctx }
func (*watcher) TagConn(ctx context.Context, _ *stats.ConnTagInfo) context.Context { return ctx }
func (w *watcher) HandleConn(context.Context, stats.ConnStats)                     { w.changes.Add(1) }

func (*watcher) HandleRPC(ctx context.Context, event stats.RPCStats) {
	rpc, ours := ctx.Value(callKey{}).(*call)
	if !ours {
		return
	}
	switch event.(type) {
	case *stats.Begin: // comes again if the server turned the first try away unread
		rpc.sent.Store(false)
	case *stats.OutHeader:
		rpc.sent.Store(true)
	case *stats.InTrailer:
		rpc.answered.Store(true)
	}
}
