// Restock is a plugin that orders more of an item when its stock runs low.
package main

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/esbnode/esbnode/pkg/client"
	"github.com/esbnode/esbnode/pkg/components"
	"github.com/esbnode/esbnode/pkg/nmr"
)

type settings struct {
	Floor int `json:"floor" default:"10" min:"1" doc:"The stock to keep."`
}

func deploy(_ context.Context, d components.Deployment, s settings) (*components.Unit, error) {
	warehouse := nmr.Address{Name: d.Namespace + "/warehouse"}
	return &components.Unit{Serve: nmr.Simple(func(ctx context.Context, in *nmr.Message) (*nmr.Message, error) {
		reply, err := d.Channel.Call(ctx, warehouse, &nmr.Message{Body: in.Body})
		if err != nil {
			return nil, err
		}
		var stock struct{ Count int }
		if err := json.Unmarshal(reply.Body, &stock); err != nil {
			return nil, nmr.Faultf("no-count", "the warehouse gave no count: %v", err)
		}
		return &nmr.Message{ContentType: "application/json", Body: fmt.Appendf(nil, `{"order":%d}`, max(s.Floor-stock.Count, 0))}, nil
	})}, nil
}

func main() {
	role := components.Describe("Says how many of an item to order.", deploy)
	client.Plugin{Component: components.Component{Name: "restock", Service: role}, Version: "1.0"}.Main()
}
