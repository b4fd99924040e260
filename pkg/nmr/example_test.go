package nmr_test

import (
	"context"
	"fmt"

	"github.com/esbnode/esbnode/pkg/nmr"
)

func Example() {
	router := nmr.NewRouter("a", nmr.Limits{})
	router.Activate(nmr.Endpoint{
		Service: "shop/stock",
		Handler: nmr.Simple(func(_ context.Context, in *nmr.Message) (*nmr.Message, error) {
			if string(in.Body) != "tea" {
				return nil, nmr.Faultf("sold-out", "there is no %s", in.Body)
			}
			return &nmr.Message{Body: []byte("42 in stock")}, nil
		}),
	})
	channel := nmr.NewChannel(router.Deliver, nmr.Limits{})

	for _, item := range []string{"tea", "cocoa"} {
		reply, err := channel.Call(context.Background(), nmr.Address{Name: "shop/stock"}, &nmr.Message{Body: []byte(item)})
		if err != nil {
			fmt.Println(err)
			continue
		}
		fmt.Println(string(reply.Body))
	}
	// Output:
	// 42 in stock
	// fault sold-out in shop/stock: there is no cocoa
}

// A provider holds a reservation until it hears whether the consumer took the reply.
func ExampleExchange_OnClose() {
	router := nmr.NewRouter("a", nmr.Limits{})
	router.Activate(nmr.Endpoint{
		Service: "shop/stock",
		Handler: func(_ context.Context, x *nmr.Exchange) (*nmr.Message, error) {
			x.OnClose(func(_ context.Context, verdict error) error {
				if verdict != nil {
					fmt.Println("released after", verdict)
				}
				return nil
			})
			return &nmr.Message{Body: []byte("reserved for Friday")}, nil
		},
	})
	channel := nmr.NewChannel(router.Deliver, nmr.Limits{})

	ctx := context.Background()
	x := &nmr.Exchange{Pattern: nmr.InOptionalOut, To: nmr.Address{Name: "shop/stock"}, In: &nmr.Message{}}
	if reply, err := channel.Begin(ctx, x); err == nil {
		fmt.Println(string(reply.Body))
		_ = x.Close(ctx, nmr.Faultf("too-late", "it is needed on Monday"))
	}
	// Output:
	// reserved for Friday
	// released after fault too-late: it is needed on Monday
}
