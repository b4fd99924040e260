package grpcbinding

import (
	"context"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	pb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/metadata"

	"github.com/esbnode/esbnode/internal/components/grpc/grpctest"
	"github.com/esbnode/esbnode/internal/reserved"
	"github.com/esbnode/esbnode/pkg/components"
	"github.com/esbnode/esbnode/pkg/nmr"
)

// echo opens a stream, and returns how its first request went.
func (r *rig) echo(ctx context.Context, body []byte) error {
	stream := must(r.client.FullDuplexCall(ctx))
	_ = stream.Send(&pb.StreamingOutputCallRequest{Payload: &pb.Payload{Body: body}})
	return second(stream.Recv())
}

func (r *rig) ticket() (*nmr.Message, error) {
	return r.channel.Call(r.t.Context(), target, &nmr.Message{Operation: "FullDuplexCall", Properties: nmr.Properties{reserved.GRPCStream: nmr.Bool(true)}})
}

func (r *rig) relay(ticket string) error {
	ctx := metadata.AppendToOutgoingContext(r.t.Context(), keyTicket, ticket)
	stream := must(r.conn.NewStream(ctx, &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, relayMethod))
	_ = stream.CloseSend()
	return stream.RecvMsg(&pb.StreamingOutputCallResponse{})
}

func TestTicketWorksOnceAndExpires(t *testing.T) {
	r, backend := proxyRig(t)
	ticket := must(r.ticket()).Properties.Text(reserved.GRPCTicket)
	hasStatus(t, r.relay(""), codes.Unavailable, "ticket")
	equal(t, "the first use", r.relay(ticket), nil)
	hasStatus(t, r.relay(ticket), codes.Unavailable, "ticket")

	r.tickets.life = time.Millisecond
	ticket = must(r.ticket()).Properties.Text(reserved.GRPCTicket)
	await(t, "the ticket to give back its room", func() bool { return r.tickets.room.held.Load() == 0 })
	hasStatus(t, r.relay(ticket), codes.Unavailable, "ticket")
	equal(t, "calls", backend.Calls.Load(), 1)
}

func TestStreamsAreBounded(t *testing.T) {
	for text, room := range map[string]func(*rig) *budget{
		"streams from callers": func(r *rig) *budget { return &r.streams },
		"streams to backends":  func(r *rig) *budget { return &r.tickets.room },
	} {
		r, _ := proxyRig(t)
		room(r).take(maxStreams - 1)
		ctx, cancel := context.WithCancel(t.Context())
		equal(t, "the last stream", r.echo(ctx, nil), nil)
		hasStatus(t, r.echo(ctx, nil), codes.ResourceExhausted, text)
		cancel()
		await(t, "room", func() bool { return r.echo(t.Context(), nil) == nil })
	}
}

func TestStreamsThatCannotBeServedSayWhy(t *testing.T) {
	r, backend := proxyRig(t)
	hasStatus(t, r.echo(t.Context(), make([]byte, messageLimit)), codes.ResourceExhausted, "the message limit is 1048576")
	large := must(r.client.StreamingOutputCall(t.Context(), &pb.StreamingOutputCallRequest{ResponseParameters: []*pb.ResponseParameters{{Size: messageLimit}}}))
	hasStatus(t, second(large.Recv()), codes.ResourceExhausted, "past the message limit")

	go func() {
		<-backend.Blocked
		backend.Stop()
	}()
	hasStatus(t, r.echo(t.Context(), []byte(grpctest.Block)), codes.Unknown, "outcome-unknown")
	await(t, "the listener to close", func() bool { return second(r.ticket()) != nil })
	hasStatus(t, r.echo(t.Context(), nil), codes.Unavailable, "cannot connect to the backend")

	hasStatus(t, newRig(t).inbound(components.Target{}, nil).echo(t.Context(), nil), codes.Unimplemented, "default/target is not one")
	hasStatus(t, newRig(t).inbound(components.Target{Pattern: nmr.InOnly}, nil).echo(t.Context(), nil), codes.Unimplemented, "cannot be stored")
}

func TestStreamMovesOnFromALostNode(t *testing.T) {
	far, backend := proxyRig(t)
	gone := grpctest.Start(t)
	gone.Stop()
	var asked int
	near := newRig(t).inbound(components.Target{}, nil).provide(func(context.Context, *nmr.Exchange) (*nmr.Message, error) {
		switch asked++; asked {
		case 1:
			return nil, nmr.Errorf(nmr.CodeOutcomeUnknown, "the node went away")
		case 3:
			return far.ticket()
		}
		return &nmr.Message{Properties: nmr.Properties{reserved.GRPCTicket: nmr.String("t"), reserved.GRPCAddress: nmr.String(gone.Addr)}}, nil
	})
	near.isGRPC = true
	equal(t, "the third attempt", near.echo(t.Context(), nil), nil)
	equal(t, "calls", backend.Calls.Load(), 1)
	hasStatus(t, near.echo(t.Context(), nil), codes.Unavailable, gone.Addr, "--advertise")
}
