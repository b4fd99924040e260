package api_test

import (
	"bytes"
	"context"
	"errors"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/esbnode/esbnode/internal/wire"
	"github.com/esbnode/esbnode/pkg/client"
	"github.com/esbnode/esbnode/pkg/nmr"
	esbnodev1 "github.com/esbnode/esbnode/proto/esbnode/v1"
)

func TestCallCarriesTheWholeMessageAndClosesWithDone(t *testing.T) {
	verdicts := make(chan error, 2)
	l := listen(t, func(_ context.Context, x *nmr.Exchange) (*nmr.Message, error) {
		x.OnClose(func(_ context.Context, verdict error) error { verdicts <- verdict; return nil })
		return x.In, nil
	})
	in := &nmr.Message{
		ID: "m1", Body: []byte{0, 0xff}, ContentType: "a/b", Operation: "op", Key: "k", Priority: 9,
		Properties:  nmr.Properties{"s": nmr.String("x"), "l": nmr.Long(1), "d": nmr.Double(1), "b": nmr.Bool(true)},
		Headers:     map[string][]string{"X": {"1", "\xff"}},
		Attachments: []nmr.Attachment{{Name: "n", ContentType: "c/d", Data: []byte("data")}},
	}
	out, err := l.client.Call(t.Context(), "svc@a", in)
	if diff := cmp.Diff(in, out, cmp.Comparer(func(a, b nmr.Value) bool { return a == b })); err != nil || diff != "" {
		t.Fatal(err, diff)
	}
	if verdict := <-verdicts; verdict != nil {
		t.Errorf("the provider heard %v, want done", verdict)
	}
	response, err := esbnodev1.NewBusClient(l.conn).Call(bearing(t, clientToken), &esbnodev1.CallRequest{To: "svc"})
	if err != nil || response.Service != "default/svc" || response.Node != "a" {
		t.Errorf("a call without a message: %v, %v", response, err)
	}
}

func TestPatternsAndIDs(t *testing.T) {
	seen := make(chan *nmr.Exchange, 1)
	l := listen(t, func(_ context.Context, x *nmr.Exchange) (*nmr.Message, error) {
		seen <- &nmr.Exchange{Pattern: x.Pattern, In: x.In}
		return nil, nil
	})
	for _, pattern := range []nmr.Pattern{nmr.RobustInOnly, nmr.InOptionalOut} {
		out, err := l.client.Call(t.Context(), "svc", nil, client.WithPattern(pattern))
		if x := <-seen; out != nil || err != nil || x.Pattern != pattern {
			t.Errorf("%s: served as %s, and got %v, %v", pattern, x.Pattern, out, err)
		}
	}
	for _, given := range []string{"", "mine"} {
		id, err := l.client.Send(t.Context(), "svc", &nmr.Message{ID: given})
		if x := <-seen; err != nil || id == "" || id != x.In.ID || given != "" && id != given || x.Pattern != nmr.InOnly {
			t.Errorf("sent with id %q: got %q, %v, and the provider %+v", given, id, err, x.In)
		}
	}
}

func TestBadRequests(t *testing.T) {
	l := listen(t, echoing())
	_, err := l.client.Call(t.Context(), "Not A Name", nil)
	expectFailure(t, err, nmr.CodeInvalid, "not a valid name")
	_, err = l.client.Call(t.Context(), "absent", nil)
	expectFailure(t, err, nmr.CodeNotFound, "default/absent")
	_, err = l.client.Call(t.Context(), "svc", nil, client.WithPattern(nmr.InOnly))
	expectFailure(t, err, nmr.CodeInvalid, "in-only")
	reserved := &nmr.Message{Properties: nmr.Properties{"esb.http.path": nmr.String("/")}}
	_, err = l.client.Call(t.Context(), "svc", reserved)
	expectFailure(t, err, nmr.CodeInvalid, "esb.http.path")
	_, err = l.client.Send(t.Context(), "svc", reserved)
	expectFailure(t, err, nmr.CodeInvalid, "esb.http.path")
}

func TestSizeLimit(t *testing.T) {
	l := listen(t, echoing())
	const limit = 8 << 20
	body := make([]byte, limit+2<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(body)
	if out, err := l.client.Call(t.Context(), "svc", &nmr.Message{Body: body[:limit]}); err != nil || !bytes.Equal(out.Body, body[:limit]) {
		t.Errorf("the largest body did not come back: %v", err)
	}
	_, err := l.client.Call(t.Context(), "svc", &nmr.Message{Body: body[:limit+1]})
	expectFailure(t, err, nmr.CodeTooLarge, "the message limit is 8388608")
	_, err = l.client.Send(t.Context(), "svc", &nmr.Message{Body: body})
	expectFailure(t, err, nmr.CodeTooLarge, "size limit")
}

// statusOf returns what a plain gRPC client sees of a provider's error.
func statusOf(t *testing.T, cause error) (codes.Code, *nmr.Failure) {
	t.Helper()
	l := listen(t, func(context.Context, *nmr.Exchange) (*nmr.Message, error) { return nil, cause })
	_, err := esbnodev1.NewBusClient(l.conn).Call(bearing(t, clientToken), &esbnodev1.CallRequest{To: "svc"})
	details := status.Convert(err).Details()
	if len(details) != 1 {
		t.Fatalf("%.200v has %d details", err, len(details))
	}
	return status.Code(err), wire.ToFailure(details[0].(*esbnodev1.Failure))
}

func TestStatusTable(t *testing.T) {
	for code, want := range map[string]codes.Code{
		"invalid": codes.InvalidArgument, "not-found": codes.NotFound, "too-large": codes.ResourceExhausted,
		"too-deep": codes.ResourceExhausted, "overloaded": codes.ResourceExhausted, "unavailable": codes.Unavailable,
		"outcome-unknown": codes.Unknown, "deadline": codes.DeadlineExceeded, "cancelled": codes.Canceled,
		"illegal-move": codes.Internal, "internal": codes.Internal, "its-own": codes.Internal,
	} {
		if got, failure := statusOf(t, nmr.Errorf(code, "why")); got != want || failure.Code != code {
			t.Errorf("%s: got %s with %v, want %s", code, got, failure, want)
		}
	}
	fault := &nmr.Failure{
		Kind: nmr.KindFault, Code: "not-found", Message: "no tea", Service: "default/svc",
		Detail: []byte(`{"sku":"tea"}`), Reply: &nmr.Message{Body: []byte("gone")},
	}
	if got, failure := statusOf(t, fault); got != codes.FailedPrecondition || !cmp.Equal(failure, fault) {
		t.Errorf("a fault: got %s with %+v", got, failure)
	}
}

func TestLargeFailuresFitInTrailers(t *testing.T) {
	long := strings.Repeat("茶", 20_000)
	_, got := statusOf(t, &nmr.Failure{Message: "why", Detail: []byte("[1]"), Reply: &nmr.Message{Body: make([]byte, 1<<20)}})
	if got.Reply != nil || string(got.Detail) != "[1]" {
		t.Errorf("with a large reply: %.200v", got)
	}
	_, got = statusOf(t, &nmr.Failure{Message: "why", Detail: []byte(`"` + long + `"`)})
	if got.Detail != nil || got.Message != "why" {
		t.Errorf("with a large detail: %.200v", got)
	}
	for _, name := range []string{"short", long} {
		_, got = statusOf(t, &nmr.Failure{Code: name, Message: long, Service: name})
		if !strings.HasSuffix(got.Message, "茶...") || len(got.Message) < 3000 {
			t.Errorf("with a long message: %d bytes are left", len(got.Message))
		}
	}
}

func TestAdminErrorsAndPanics(t *testing.T) {
	admin := listen(t, echoing()).client.Admin()
	_, err := admin.Delete(t.Context(), &esbnodev1.DeleteRequest{})
	expectFailure(t, err, nmr.CodeInternal, "its log says why")
	purge, _ := admin.Purge(t.Context(), &esbnodev1.PurgeRequest{})
	_, err = purge.Recv()
	expectFailure(t, err, nmr.CodeInternal, "its log says why")
	replay, _ := admin.Replay(t.Context(), &esbnodev1.ReplayRequest{})
	_, err = replay.Recv()
	expectFailure(t, err, nmr.CodeUnavailable, "Kafka is away")
	_, err = admin.ListNodes(t.Context(), &esbnodev1.ListNodesRequest{})
	if _, failure := errors.AsType[*nmr.Failure](err); failure || status.Code(err) != codes.Unimplemented {
		t.Errorf("a handler's own status became %v", err)
	}
}
