// Unary is the benchmark's baseline: a plain gRPC server that echoes a message. It prints its address.
package main

import (
	"context"
	"fmt"
	"log"
	"net"

	"google.golang.org/grpc"

	esbnodev1 "github.com/esbnode/esbnode/proto/esbnode/v1"
)

type echo struct {
	esbnodev1.UnimplementedBusServer
}

func (echo) Call(_ context.Context, request *esbnodev1.CallRequest) (*esbnodev1.CallResponse, error) {
	return &esbnodev1.CallResponse{Reply: request.Message}, nil
}

func main() {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(listener.Addr())
	server := grpc.NewServer()
	esbnodev1.RegisterBusServer(server, echo{})
	log.Fatal(server.Serve(listener))
}
