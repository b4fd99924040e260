package cluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	pb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/esbnode/esbnode/internal/components/grpc/grpctest"
	"github.com/esbnode/esbnode/internal/node/nodetest"
	"github.com/esbnode/esbnode/internal/reserved"
	"github.com/esbnode/esbnode/internal/secure"
	"github.com/esbnode/esbnode/internal/secure/securetest"
	"github.com/esbnode/esbnode/pkg/nmr"
	esbnodev1 "github.com/esbnode/esbnode/proto/esbnode/v1"
)

// grpcProxy leads every node's inbound to a service on the node "near", which has the further fields.
func grpcProxy(backend *grpctest.Backend, fields string) string {
	return document("proxy", fmt.Sprintf(`
  inbounds:
    - {grpc: {service: grpc.testing.TestService, descriptorSet: %q}, to: tests}
  services:
    - {name: tests, grpc: {target: %q, service: grpc.testing.TestService, forwardCredentials: true}, placement: {labels: {node: near}}, %s}`,
		grpctest.DescriptorSet(), backend.Addr, fields))
}

func (r rig) grpcClient(id string) pb.TestServiceClient {
	return pb.NewTestServiceClient(grpctest.Dial(r.t, r.Node(id).GRPCAddr()))
}

func hasStatus(t *testing.T, err error, code codes.Code, text string) {
	t.Helper()
	if st := status.Convert(err); st.Code() != code || !strings.Contains(st.Message(), text) {
		t.Errorf("got %v, want %s with %q", err, code, text)
	}
}

// oneShot makes a call with one request, and returns what came beside the responses.
type oneShot func(context.Context, pb.TestServiceClient, *pb.Payload, *pb.EchoStatus) (header, trailer metadata.MD, err error)

func unaryShot(ctx context.Context, c pb.TestServiceClient, payload *pb.Payload, wanted *pb.EchoStatus) (header, trailer metadata.MD, err error) {
	_, err = c.UnaryCall(ctx, &pb.SimpleRequest{Payload: payload, ResponseStatus: wanted}, grpc.Header(&header), grpc.Trailer(&trailer))
	return header, trailer, err
}

func streamShot(ctx context.Context, c pb.TestServiceClient, payload *pb.Payload, wanted *pb.EchoStatus) (header, trailer metadata.MD, err error) {
	stream, err := c.FullDuplexCall(ctx)
	if err != nil {
		return nil, nil, err
	}
	_ = stream.Send(&pb.StreamingOutputCallRequest{Payload: payload, ResponseStatus: wanted})
	for err = stream.CloseSend(); err == nil; {
		_, err = stream.Recv()
	}
	if header, _ = stream.Header(); errors.Is(err, io.EOF) {
		err = nil
	}
	return header, stream.Trailer(), err
}

func TestAwkwardGRPCCrossesUnchanged(t *testing.T) {
	r := newRig(t, whereabouts)
	backend := grpctest.Start(t)
	r.Start("near", "far").Apply("far", grpcProxy(backend, "timeout: 1h"))
	for _, id := range []string{"near", "far"} {
		for kind, shoot := range map[string]oneShot{"unary": unaryShot, "stream": streamShot} {
			client := r.grpcClient(id)
			t.Run(kind+" through "+id, func(t *testing.T) {
				texts, bytes := []string{"b", "a, c", "", "b"}, []string{"\x00\xff,\n", "", "\x01"}
				ctx := metadata.NewOutgoingContext(t.Context(), metadata.MD{"x-text": texts, "x-data-bin": bytes})
				for _, wanted := range []*pb.EchoStatus{nil, {Code: int32(codes.Aborted)}} {
					header, trailer, err := shoot(ctx, client, nil, wanted)
					equal(t, "the code", status.Code(err), codes.Code(wanted.GetCode()))
					equal(t, "the metadata", [][]string{header["x-text"], header["x-data-bin"], trailer["t-text"], trailer["t-data-bin"], header["esb-node"]},
						[][]string{texts, bytes, texts, bytes, {"near"}})
				}

				for code := codes.Canceled; code <= codes.Unauthenticated; code++ {
					const text = "\t100% ☺\r\n"
					header, _, err := shoot(t.Context(), client, nil, &pb.EchoStatus{Code: int32(code), Message: text})
					if got := status.Convert(err).Proto(); !proto.Equal(got, grpctest.Status(code, text).Proto()) || len(header) > 0 {
						t.Errorf("%s came as %v, with the headers %v", code, got, header)
					}
				}

				ctx, cancel := context.WithCancel(t.Context())
				go func() { _, _, _ = shoot(ctx, client, grpctest.Payload(grpctest.Block), nil) }()
				blocked := receive(t, backend.Blocked)
				cancel()
				receive(t, blocked.Done())
				equal(t, "the backend's call was cancelled", errors.Is(blocked.Err(), context.Canceled), true)

				// On a busy machine the deadline may pass before the call arrives.
				await(t, "a call to reach the backend within its deadline", func() bool {
					ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
					defer cancel()
					_, _, err := shoot(ctx, client, grpctest.Payload(grpctest.Block), nil)
					hasStatus(t, err, codes.DeadlineExceeded, "")
					return len(backend.Blocked) > 0
				})
				for len(backend.Blocked) > 0 {
					blocked = <-backend.Blocked
					if deadline, ok := blocked.Deadline(); !ok || time.Until(deadline) > 200*time.Millisecond {
						t.Errorf("the backend's deadline is %v", deadline)
					}
					receive(t, blocked.Done())
				}
			})
		}
	}
}

func TestGRPCStreamOutlastsTheTimeoutAndAnUpdate(t *testing.T) {
	r := newRig(t, whereabouts)
	old, next := grpctest.Start(t), grpctest.Start(t)
	r.Start("near", "far").Apply("far", grpcProxy(old, "timeout: 2s"))
	var streams []pb.TestService_FullDuplexCallClient
	for _, id := range []string{"near", "far"} {
		stream, err := r.grpcClient(id).FullDuplexCall(t.Context())
		must(t, err)
		streams = append(streams, stream)
	}
	serial := 0
	pingPong := func() {
		for _, stream := range streams {
			serial++
			must(t, stream.Send(&pb.StreamingOutputCallRequest{Payload: grpctest.Payload(strconv.Itoa(serial))}))
			response, err := stream.Recv()
			must(t, err)
			equal(t, "the frame", string(response.Payload.Body), strconv.Itoa(serial))
		}
	}
	pingPong()
	_, _, err := unaryShot(t.Context(), r.grpcClient("far"), grpctest.Payload(grpctest.Block), nil)
	hasStatus(t, err, codes.DeadlineExceeded, "")
	pingPong()

	r.Apply("far", grpcProxy(next, ""))
	_, _, err = streamShot(t.Context(), r.grpcClient("far"), nil, nil)
	must(t, err)
	pingPong()
	for _, stream := range streams {
		must(t, stream.CloseSend())
		response, err := stream.Recv()
		equal(t, "the answer to the half-close", fmt.Sprint(string(response.GetPayload().GetBody()), " ", err), "bye <nil>")
		_, err = stream.Recv()
		equal(t, "the end", errors.Is(err, io.EOF), true)
	}
	equal(t, "each backend's calls", []int64{old.Calls.Load(), next.Calls.Load()}, []int64{3, 1})
}

func TestGRPCStreamsAreHeldBackByTheirReader(t *testing.T) {
	r := newRig(t, whereabouts)
	backend := grpctest.Start(t)
	r.Start("near", "far").Apply("far", grpcProxy(backend, ""))
	client := r.grpcClient("far")

	// Each of the three hops may hold a window of 16 MiB, and a few frames.
	const frames, mostAhead = 160, 64
	download, err := client.StreamingOutputCall(t.Context(), &pb.StreamingOutputCallRequest{
		ResponseParameters: slices.Repeat([]*pb.ResponseParameters{{Size: 1 << 20}}, frames),
	})
	must(t, err)
	// Twice as much goes by on the same connections while nobody reads the download.
	upload, err := client.StreamingInputCall(t.Context())
	must(t, err)
	for range 2 * mostAhead {
		must(t, upload.Send(&pb.StreamingInputCallRequest{Payload: &pb.Payload{Body: make([]byte, 1<<20)}}))
	}
	sum, err := upload.CloseAndRecv()
	must(t, err)
	equal(t, "the upload", sum.AggregatedPayloadSize, 2*mostAhead<<20)
	for read := range int64(frames) {
		if ahead := backend.Streamed.Load() - read; ahead > mostAhead {
			t.Fatalf("the backend is %d MiB ahead", ahead)
		}
		_, err := download.Recv()
		must(t, err)
	}
}

func TestGRPCStreamsFollowPauseAndFailover(t *testing.T) {
	r := newRig(t, whereabouts)
	r.Config.Labels = map[string]string{"role": "host"}
	r.Start("b", "c")
	r.Config.Labels = nil
	r.Start("a").Apply("a", strings.Replace(grpcProxy(grpctest.Start(t), ""), "node: near", "role: host", 1))
	client := r.grpcClient("a")

	stream, err := client.FullDuplexCall(t.Context())
	must(t, err)
	must(t, stream.Send(&pb.StreamingOutputCallRequest{}))
	_, err = stream.Recv()
	must(t, err)
	header, _ := stream.Header()
	r.Kill(header["esb-node"][0])
	_, err = stream.Recv()
	hasStatus(t, err, codes.Unknown, "outcome-unknown")
	for range 4 {
		_, _, err = streamShot(t.Context(), client, nil, nil)
		must(t, err)
	}

	_, err = r.admin("a").Pause(t.Context(), &esbnodev1.PauseRequest{Namespace: "default", Service: "tests"})
	must(t, err)
	_, _, err = streamShot(t.Context(), client, nil, nil)
	hasStatus(t, err, codes.Unavailable, "paused")
}

func TestGRPCStreamFinishesWhileItsNodeDrains(t *testing.T) {
	r := newRig(t, whereabouts)
	r.Start("near", "far").Apply("far", grpcProxy(grpctest.Start(t), ""))
	stream, err := r.grpcClient("far").FullDuplexCall(t.Context())
	must(t, err)
	must(t, stream.Send(&pb.StreamingOutputCallRequest{}))
	_, err = stream.Recv()
	must(t, err)

	stopped := make(chan struct{})
	go func() {
		r.Stop("near")
		close(stopped)
	}()
	await(t, "the node to give up its service", func() bool { return r.hosts("far", "default/tests") == "" })
	must(t, stream.CloseSend())
	for err == nil {
		_, err = stream.Recv()
	}
	equal(t, "the end", err.Error(), io.EOF.Error())
	receive(t, stopped)
}

func TestGRPCRelaysMoreStreamsThanOneConnectionTakes(t *testing.T) {
	r := newRig(t, whereabouts)
	r.Start("near", "far").Apply("far", grpcProxy(grpctest.Start(t), ""))
	ctx, cancel := context.WithTimeout(t.Context(), nodetest.Patience)
	defer cancel()
	for range 4 {
		client := r.grpcClient("far")
		streams := make([]pb.TestService_FullDuplexCallClient, 270)
		for i := range streams {
			var err error
			streams[i], err = client.FullDuplexCall(ctx)
			must(t, err)
			must(t, streams[i].Send(&pb.StreamingOutputCallRequest{}))
		}
		for _, stream := range streams {
			_, err := stream.Recv()
			must(t, err)
		}
	}
}

func TestGRPCInboundsAreOpenOnAGuardedNode(t *testing.T) {
	r := newRig(t, whereabouts)
	const token = "0123456789abcdef0123456789abcdef"
	var err error
	r.Config.Tokens, err = secure.NewTokens(map[secure.Role][]string{secure.RoleClient: {token}})
	must(t, err)
	var trust grpc.DialOption
	for _, id := range []string{"near", "far"} { // neither has an authority for the other's certificate
		cert, key := securetest.Certificate(t)
		r.Config.GRPCTLS, err = secure.ServerTLS(cert, key)
		must(t, err)
		config, err := secure.ClientTLS(cert, "", "")
		must(t, err)
		trust = grpc.WithTransportCredentials(credentials.NewTLS(config))
		r.Start(id)
	}
	backend := grpctest.Start(t)
	r.Apply("far", grpcProxy(backend, ""))
	conn := grpctest.Dial(t, r.Node("far").GRPCAddr(), trust)

	for _, shoot := range []oneShot{unaryShot, streamShot} {
		for _, others := range [][]string{nil, {"Bearer the-backend's"}} {
			given := metadata.MD{"authorization": append([]string{"Bearer " + token}, others...)}
			_, _, err := shoot(metadata.NewOutgoingContext(t.Context(), given), pb.NewTestServiceClient(conn), nil, nil)
			must(t, err)
			equal(t, "what the backend was given", backend.Metadata()["authorization"], others)
		}
	}
	for _, closed := range []string{"/grpc.testing.TestService/Other", "/other.Service/UnaryCall", esbnodev1.Admin_ListNodes_FullMethodName} {
		hasStatus(t, conn.Invoke(t.Context(), closed, &pb.Empty{}, &pb.Empty{}), codes.Unauthenticated, "token")
	}
	hasStatus(t, conn.Invoke(t.Context(), "/esbnode.wire.v1.Relay/Stream", &pb.Empty{}, &pb.Empty{}), codes.Unavailable, "ticket")
	_, err = esbnodev1.NewBusClient(conn).Call(metadata.AppendToOutgoingContext(t.Context(), "authorization", "Bearer "+token), &esbnodev1.CallRequest{
		To: "tests", Message: &esbnodev1.Message{Operation: "FullDuplexCall", Properties: map[string]*esbnodev1.Value{
			reserved.GRPCStream: {Kind: &esbnodev1.Value_BoolValue{BoolValue: true}},
		}},
	})
	hasStatus(t, err, codes.InvalidArgument, "belong to the bus")
}

func TestGRPCAndHTTPMeetAcrossNodes(t *testing.T) {
	r := newRig(t, whereabouts)
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if w.Header().Set("X-Seen", r.Header.Get("X-Data-Bin")); !strings.Contains(string(body), `"fillUsername":true`) {
			w.WriteHeader(http.StatusNotFound)
		}
		_, _ = io.WriteString(w, `{"username": "ada"}`)
	}))
	t.Cleanup(web.Close)
	backend := grpctest.Start(t)
	r.Start("near", "far").Apply("far", document("mixed", fmt.Sprintf(`
  inbounds:
    - {grpc: {service: grpc.testing.TestService, descriptorSet: %q}, to: web}
    - {grpc: {method: grpc.testing.TestService/EmptyCall, descriptorSet: %[1]q}, to: tests, pattern: in-only}
    - {http: {path: /tests}, to: tests}
  services:
    - {name: web, http: {url: %q, passthrough: true}, placement: &near {labels: {node: near}}}
    - {name: tests, grpc: {target: %q, method: grpc.testing.TestService/UnaryCall}, placement: *near}`, grpctest.DescriptorSet(), web.URL, backend.Addr)))
	client := r.grpcClient("far")

	var header metadata.MD
	_, err := client.EmptyCall(t.Context(), &pb.Empty{}, grpc.Header(&header))
	must(t, err)
	await(t, "the send", func() bool { return backend.Calls.Load() == 1 })
	equal(t, "the send's id", backend.Metadata()["idempotency-key"], header["esb-id"])

	user, err := client.UnaryCall(metadata.AppendToOutgoingContext(t.Context(), "x-data-bin", "\x00\xff"), &pb.SimpleRequest{FillUsername: true}, grpc.Header(&header))
	must(t, err)
	equal(t, "gRPC in, HTTP out", fmt.Sprint(user.Username, header["x-seen"], header["esb-node"]), "ada[AP8=] [near]")
	_, _, err = unaryShot(t.Context(), client, nil, nil)
	hasStatus(t, err, codes.NotFound, "http-404")
	_, _, err = streamShot(t.Context(), client, nil, nil)
	hasStatus(t, err, codes.Unimplemented, "default/web is not one")

	got := r.http("far", "POST", "/tests", `{"responseSize": 3}`, "X-Data-Bin: AP8=")
	equal(t, "HTTP in, gRPC out", []any{got.StatusCode, got.Header.Get("Content-Type"), got.Header.Get("Grpc-Trailer-T-Data-Bin"), strings.Contains(got.body, `"body":"AAAA"`)},
		[]any{200, "application/json", "AP8=", true})
	for code, want := range map[codes.Code]int{
		codes.InvalidArgument: 400, codes.Unauthenticated: 503, codes.PermissionDenied: 403, codes.NotFound: 404, codes.AlreadyExists: 409,
		codes.FailedPrecondition: 422, codes.Unimplemented: 501, codes.Internal: 500, codes.Unavailable: 503,
	} {
		got := r.http("far", "POST", "/tests", fmt.Sprintf(`{"responseStatus": {"code": %d}}`, code))
		equal(t, code.String(), []any{got.StatusCode, strings.Contains(got.body, `"reason":"ASKED"`)}, []any{want, true})
	}
	got = r.http("far", "POST", "/tests", `{"size": 3}`)
	equal(t, "JSON that does not fit", []any{got.StatusCode, strings.Contains(got.body, `unknown field \"size\"`)}, []any{400, true})

	_, err = r.TryApply("near", strings.Replace(grpcProxy(backend, ""), "name: tests", "name: other", 1))
	failsWith(t, err, nmr.CodeInvalid, "grpc.testing.TestService", "default/mixed")
}

func TestIdleStreamsHoldUpNoCall(t *testing.T) {
	r, backend := newRig(t, whereabouts), grpctest.Start(t, grpc.MaxConcurrentStreams(1))
	r.Start("near").Apply("near", grpcProxy(backend, ""))
	client := r.grpcClient("near")
	stream, err := client.FullDuplexCall(t.Context())
	must(t, err)
	must(t, stream.Send(&pb.StreamingOutputCallRequest{ResponseParameters: []*pb.ResponseParameters{{Size: 1}}}))
	_, err = stream.Recv()
	must(t, err)
	_, err = client.UnaryCall(t.Context(), &pb.SimpleRequest{})
	must(t, err)
}

func TestABackendThatNeverCompletesAConnectionIsUnavailable(t *testing.T) {
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { _ = silent.Close() })
	r := newRig(t, whereabouts)
	r.Start("near", "far").Apply("near", document("app", fmt.Sprintf(`
  services:
    - {name: rpc, timeout: 50ms, placement: &near {labels: {node: near}}, grpc: {target: "%s", method: grpc.testing.TestService/EmptyCall, descriptorSet: %q}}
    - {name: web, timeout: 50ms, placement: *near, http: {url: "https://%[1]s"}}`, silent.Addr(), grpctest.DescriptorSet())))
	for _, id := range []string{"near", "far"} {
		for _, service := range []string{"rpc", "web"} {
			_, err := r.tryCall(id, service)
			failsWith(t, err, nmr.CodeUnavailable, "in time")
		}
	}
}
