package grpcbinding

import (
	"context"
	"fmt"
	"strings"
	"testing"

	pb "google.golang.org/grpc/interop/grpc_testing"

	"github.com/esbnode/esbnode/internal/components/grpc/grpctest"
	"github.com/esbnode/esbnode/pkg/components/componenttest"
	"github.com/esbnode/esbnode/pkg/nmr"
)

const (
	helloJSON = `{"payload":{"type":"COMPRESSABLE","body":"aGVsbG8="}`
	blockJSON = `{"payload":{"body":"YmxvY2s="}}`
)

func isHello(m *nmr.Message) error {
	if !strings.Contains(string(m.Body), helloJSON[1:]) {
		return fmt.Errorf("the body is %s", m.Body)
	}
	return nil
}

func TestServiceConforms(t *testing.T) {
	componenttest.Service(t, New(Config{}).Component(), componenttest.ServiceCase{
		Settings: fmt.Sprintf(`{"target": %q, "method": %q, "metadata": {"x-a": "listed"}}`, grpctest.Start(t).Addr, unary),
		Request:  &nmr.Message{Body: []byte(helloJSON + "}"), Headers: headers{"X-A": {"given"}}},
		Check:    isHello,
		Blocking: &nmr.Message{Body: []byte(blockJSON)},
	})
}

func TestInboundConforms(t *testing.T) {
	r := newRig(t)
	componenttest.Inbound(t, r.Component(), componenttest.InboundCase{
		Settings: fmt.Sprintf(`{"service": %q, "descriptorSet": %q}`, testService, grpctest.DescriptorSet()),
		Check:    isHello,
		Trigger: func(ctx context.Context) error {
			return second(r.client.UnaryCall(ctx, &pb.SimpleRequest{Payload: grpctest.Payload("hello")}))
		},
	})
}
