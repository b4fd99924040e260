//go:build tools

package interop

import (
	"fmt"
	"net"
	"testing"

	"github.com/esbnode/esbnode/internal/components/grpc/grpctest"
	"github.com/esbnode/esbnode/internal/node/nodetest"
)

// startServer returns the address of grpc-go's interop server.
func startServer(t *testing.T) string {
	run(t, "interop-server", "-help") // builds it
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	address := free.Addr().String()
	_ = free.Close()
	_, port, _ := net.SplitHostPort(address)
	server := tool(t, "interop-server", "-port", port)
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = server.Wait() })
	nodetest.Await(t, "the interop server", func() bool {
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	})
	return address
}

func TestInteropClientPassesThroughTwoNodes(t *testing.T) {
	server := startServer(t)
	cluster := nodetest.New(t).Start("front", "back")
	cluster.Apply("front", nodetest.Assembly("interop", fmt.Sprintf(`
  inbounds:
    - {grpc: {service: grpc.testing.TestService, descriptorSet: %q}, to: tests, placement: {labels: {node: front}}}
  services:
    - {name: tests, grpc: {target: %q, service: grpc.testing.TestService}, placement: {labels: {node: back}}}`,
		grpctest.DescriptorSet(), server)))
	host, port, _ := net.SplitHostPort(cluster.Node("front").GRPCAddr())

	for _, name := range []string{
		"empty_unary", "large_unary", "client_streaming", "server_streaming", "ping_pong", "empty_stream",
		"custom_metadata", "status_code_and_message", "special_status_message", "unimplemented_method", "unimplemented_service",
		"cancel_after_begin", "cancel_after_first_response", "timeout_on_sleeping_server",
	} {
		t.Run(name, func(t *testing.T) {
			run(t, "interop-client", "-server_host", host, "-server_port", port, "-test_case", name)
		})
	}
}
