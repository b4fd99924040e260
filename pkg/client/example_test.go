package client_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net"

	"github.com/esbnode/esbnode/internal/api"
	"github.com/esbnode/esbnode/internal/secure"
	"github.com/esbnode/esbnode/pkg/client"
	"github.com/esbnode/esbnode/pkg/nmr"
	esbnodev1 "github.com/esbnode/esbnode/proto/esbnode/v1"
)

func Example() {
	address, stop := startNode()
	defer stop()

	bus, err := client.Dial(address, client.WithToken("s3cret"))
	if err != nil {
		log.Fatal(err)
	}
	defer bus.Close()

	for _, sku := range []string{"tea", "ambrosia"} {
		reply, err := bus.Call(context.Background(), "stock", &nmr.Message{Body: []byte(sku)})
		if failure, ok := errors.AsType[*nmr.Failure](err); ok && failure.Kind == nmr.KindFault {
			fmt.Println(sku, "is refused:", failure.Code)
		} else if err != nil {
			log.Fatal(err)
		} else {
			fmt.Printf("%s: %s\n", sku, reply.Body)
		}
	}
	// Output:
	// tea: 12 left
	// ambrosia is refused: unknown-sku
}

// startNode serves the service "stock" in plain text.
func startNode() (address string, stop func()) {
	router := nmr.NewRouter("a", nmr.Limits{})
	router.Activate(nmr.Endpoint{Service: "default/stock", Handler: nmr.Simple(
		func(_ context.Context, in *nmr.Message) (*nmr.Message, error) {
			if string(in.Body) != "tea" {
				return nil, nmr.Faultf("unknown-sku", "we do not sell %s", in.Body)
			}
			return &nmr.Message{Body: []byte("12 left")}, nil
		})})
	tokens, err := secure.NewTokens(map[secure.Role][]string{secure.RoleClient: {"s3cret"}})
	if err != nil {
		log.Fatal(err)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	server := api.NewServer(api.Config{
		Channel: nmr.NewChannel(router.Deliver, nmr.Limits{}), Admin: esbnodev1.UnimplementedAdminServer{}, Tokens: tokens,
	})
	go func() { _ = server.Serve(listener) }()
	return listener.Addr().String(), func() { server.Shutdown(context.Background()) }
}
