//go:build unix

package plugins

import (
	"context"
	"encoding/hex"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	collector "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	otlp "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/grpc"
	pb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"

	"github.com/esbnode/esbnode/internal/components/grpc/grpctest"
	"github.com/esbnode/esbnode/internal/node/nodetest"
	"github.com/esbnode/esbnode/pkg/client"
	"github.com/esbnode/esbnode/pkg/nmr"
)

const (
	traceID      = "0af7651916cd43dd8448eb211c80319c"
	callersSpan  = "b7ad6b7169203331"
	callersState = "shop=1,mesh=x"
)

func traceparent(span string) string { return "00-" + traceID + "-" + span + "-01" }

// receiver is an OTLP receiver.
type receiver struct {
	collector.UnimplementedTraceServiceServer
	mu    sync.Mutex
	spans []span
}

type span struct {
	*otlp.Span
	node string
}

func (r *receiver) Export(_ context.Context, request *collector.ExportTraceServiceRequest) (*collector.ExportTraceServiceResponse, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, from := range request.ResourceSpans {
		node := ""
		for _, attribute := range from.Resource.Attributes {
			if attribute.Key == "service.instance.id" {
				node = attribute.Value.GetStringValue()
			}
		}
		for _, scope := range from.ScopeSpans {
			for _, s := range scope.Spans {
				r.spans = append(r.spans, span{s, node})
			}
		}
	}
	return &collector.ExportTraceServiceResponse{}, nil
}

// listen returns the receiver's URL for a protocol.
func (r *receiver) listen(t *testing.T, protocol string) string {
	if protocol == "http" {
		mux := http.NewServeMux()
		mux.HandleFunc("POST /v1/traces", func(_ http.ResponseWriter, request *http.Request) {
			var export collector.ExportTraceServiceRequest
			body, _ := io.ReadAll(request.Body)
			if err := proto.Unmarshal(body, &export); err != nil {
				t.Error(err)
			}
			_, _ = r.Export(request.Context(), &export)
		})
		server := httptest.NewServer(mux)
		t.Cleanup(server.Close)
		return server.URL
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	server := grpc.NewServer()
	collector.RegisterTraceServiceServer(server, r)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	return "http://" + listener.Addr().String()
}

// tree draws the spans below a parent in the order of their start, and names those that backends heard of.
func (r *receiver) tree(parent, indent string, heard map[string]string) (lines string) {
	slices.SortFunc(r.spans, func(a, b span) int { return int(int64(a.StartTimeUnixNano - b.StartTimeUnixNano)) })
	for _, s := range slices.Clone(r.spans) {
		if id := hex.EncodeToString(s.SpanId); hex.EncodeToString(s.ParentSpanId) == parent && hex.EncodeToString(s.TraceId) == traceID {
			failed := ""
			if s.Status.GetCode() == otlp.Status_STATUS_CODE_ERROR {
				failed = " FAILED"
			}
			lines += fmt.Sprintf("\n%s%s on %s%s%s", indent, s.Name, s.node, failed, heard[traceparent(id)]) + r.tree(id, indent+"  ", heard)
		}
	}
	return lines
}

// journey is an order's way: in by HTTP on a, through a plugin on b, and out by HTTP and, after a send, by gRPC.
type journey struct {
	*rig
	rpc *grpctest.Backend
	// web gets the headers of each request to the HTTP backend, which fails its first.
	web chan http.Header
}

func newJourney(t *testing.T, r *rig) journey {
	j := journey{r, grpctest.Start(t), make(chan http.Header, 8)}
	var first sync.Once
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		j.web <- request.Header
		first.Do(func() { w.WriteHeader(http.StatusInternalServerError) })
	}))
	t.Cleanup(web.Close)
	r.Start("a", "b").Apply("a", document("app", fmt.Sprintf(`
  inbounds:
    - {http: {path: /orders}, to: front}
    - {grpc: {service: grpc.testing.TestService, descriptorSet: %q}, to: rpc}
  services:
    - name: front
      placement: {labels: {node: a}}
      flow: [{call: s, operation: call}, {transform: {jq: "{}"}}, {send: rpc, operation: UnaryCall}]
    - {name: s, plugin: {name: puppet}, placement: {labels: {node: b}}}
    - {name: web, http: {url: %q}, placement: {labels: {node: a}}, idempotent: true, retry: {backoff: 1ms}}
    - {name: rpc, grpc: {target: %q, service: grpc.testing.TestService}, placement: {labels: {node: b}}}`,
		grpctest.DescriptorSet(), web.URL, j.rpc.Addr)))
	return j
}

func (j journey) order(parent string) {
	calls := j.rpc.Calls.Load()
	request, err := http.NewRequest(http.MethodPost, "http://"+j.Node("a").HTTPAddr()+"/orders", strings.NewReader("web"))
	must(j.t, err)
	if parent != "" {
		request.Header = http.Header{"Traceparent": {parent}, "Tracestate": strings.Split(callersState, ",")}
	}
	response, err := http.DefaultClient.Do(request)
	must(j.t, err)
	defer response.Body.Close()
	equal(j.t, "the order's status", response.StatusCode, http.StatusOK)
	await(j.t, "the send", func() bool { return j.rpc.Calls.Load() > calls })
}

func (j journey) heardByRPC(key string) string { return strings.Join(j.rpc.Metadata()[key], "|") }

func TestOneRequestThroughTwoNodesAndAPluginIsOneTrace(t *testing.T) {
	inEachLanguage(t, func(t *testing.T, p puppet) {
		for _, protocol := range []string{"grpc", "http"} {
			r, spans := newRig(t, p.install(t, t.TempDir())), &receiver{}
			r.Config.Tracing.Endpoint, r.Config.Tracing.Protocol = spans.listen(t, protocol), protocol
			j := newJourney(t, r)
			j.order(traceparent(callersSpan))
			r.Stop("a", "b")

			first, second := <-j.web, <-j.web
			heard := map[string]string{
				first.Get("traceparent"): " -> HTTP", second.Get("traceparent"): " -> HTTP", j.heardByRPC("traceparent"): " -> gRPC",
			}
			equal(t, "the trace by "+protocol, spans.tree(callersSpan, "", heard), `
call default/front on a
  serve default/front on a
    call default/s on a
      serve default/s on b
        call default/web on b
          serve default/web on a FAILED -> HTTP
          serve default/web on a -> HTTP
    send default/rpc on a
      process default/rpc on b -> gRPC`)
			equal(t, "the spans in all", len(spans.spans), 9)
			equal(t, "the state by HTTP", second.Get("tracestate"), callersState)
			equal(t, "the state by gRPC", j.heardByRPC("tracestate"), callersState)
		}
	})
}

func TestUnsampledTracesRecordNothing(t *testing.T) {
	t.Parallel()
	r, spans := newRig(t, puppet(puppets["go"]).install(t, t.TempDir())), &receiver{}
	r.Config.Tracing.Endpoint, r.Config.Tracing.Ratio = spans.listen(t, "grpc"), 0
	j := newJourney(t, r)
	j.order("")
	j.order(strings.TrimSuffix(traceparent(callersSpan), "1") + "0")
	j.order(traceparent(callersSpan))
	r.Stop("a", "b")
	equal(t, "the spans, all of the last order", len(spans.spans), 8)
}

func TestAReceiverThatHangsHoldsUpNeitherTrafficNorAStop(t *testing.T) {
	t.Parallel()
	deaf, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer deaf.Close()
	r := newRig(t, puppet(puppets["go"]).install(t, t.TempDir()))
	r.Config.Tracing.Endpoint = "http://" + deaf.Addr().String()
	r.Start("a").Apply("a", app(""))
	for range 1500 { // more spans than a node holds
		_, err := r.Node("a").Channel().Call(t.Context(), nmr.Address{Name: "default/sink"}, &nmr.Message{})
		must(t, err)
	}
	r.Stop("a")
}

func TestWithoutAReceiverTracesPassThrough(t *testing.T) {
	t.Parallel()
	j := newJourney(t, newRig(t, puppet(puppets["go"]).install(t, t.TempDir())))
	for _, malformed := range []string{"", "00-\xff-1-01", traceparent("0000000000000000")} {
		j.order(malformed)
		equal(t, "what the HTTP backend heard", (<-j.web).Get("traceparent"), "")
	}
	<-j.web // the first order's retry
	j.order(traceparent(callersSpan))
	equal(t, "by HTTP", (<-j.web).Get("traceparent"), traceparent(callersSpan))
	equal(t, "by gRPC", j.heardByRPC("traceparent"), traceparent(callersSpan))
}

func TestGRPCCallersContinueTheirTraces(t *testing.T) {
	t.Parallel()
	r, spans := newRig(t, puppet(puppets["go"]).install(t, t.TempDir())), &receiver{}
	r.Config.Tracing.Endpoint = spans.listen(t, "grpc")
	j, heard := newJourney(t, r), map[string]string{}
	ctx := metadata.AppendToOutgoingContext(t.Context(), "traceparent", traceparent(callersSpan))

	inbound := pb.NewTestServiceClient(grpctest.Dial(t, r.Node("a").GRPCAddr()))
	_, err := inbound.UnaryCall(ctx, &pb.SimpleRequest{})
	must(t, err)
	heard[j.heardByRPC("traceparent")] = " -> unary"

	stream, err := inbound.StreamingOutputCall(ctx, &pb.StreamingOutputCallRequest{})
	must(t, err)
	_, err = stream.Recv()
	equal(t, "the stream's end", err, io.EOF)
	heard[j.heardByRPC("traceparent")] = " -> stream"

	bus, err := client.Dial(r.Node("a").GRPCAddr())
	must(t, err)
	defer bus.Close()
	_, err = bus.Call(ctx, "rpc", &nmr.Message{Operation: "UnaryCall", Body: []byte("{}")})
	must(t, err)
	heard[j.heardByRPC("traceparent")] = " -> Bus.Call"

	r.Stop("a", "b")
	equal(t, "the trace", spans.tree(callersSpan, "", heard), `
call default/rpc on a
  serve default/rpc on b -> unary
call default/rpc on a
  serve default/rpc on b -> stream
call default/rpc on a
  serve default/rpc on b -> Bus.Call`)
}

func TestAPluginSeesItsTraceAndMayAddSpans(t *testing.T) {
	inEachLanguage(t, func(t *testing.T, p puppet) {
		r, heard := newRig(t, p.install(t, t.TempDir())), make(chan string, 1)
		r.Provide(func(_ context.Context, _ nodetest.Place, x *nmr.Exchange) (*nmr.Message, error) {
			heard <- x.Trace.Parent
			return x.In, nil
		}).Start("a").Apply("a", app(""))
		own := traceparent("00000000000000aa")
		reply, err := r.Node("a").Channel().Begin(t.Context(), &nmr.Exchange{
			To: subject, In: &nmr.Message{Operation: "trace", Body: []byte(own)}, Trace: nmr.Trace{Parent: traceparent(callersSpan)},
		})
		must(t, err)
		equal(t, "what the plugin saw", string(reply.Body), traceparent(callersSpan))
		equal(t, "what it passed on", <-heard, own)
	})
}
