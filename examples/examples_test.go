package examples_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"

	"github.com/esbnode/esbnode/examples"
	"github.com/esbnode/esbnode/internal/assembly"
	"github.com/esbnode/esbnode/internal/components/flow"
	httpbinding "github.com/esbnode/esbnode/internal/components/http"
	"github.com/esbnode/esbnode/internal/reserved"
	"github.com/esbnode/esbnode/pkg/components"
	"github.com/esbnode/esbnode/pkg/nmr"
)

// openShop runs the shop's flows on one router.
func openShop(t *testing.T) *nmr.Channel {
	t.Helper()
	var shop struct {
		Spec struct {
			Services []struct {
				Name string
				Flow json.RawMessage
			}
		}
	}
	text, err := yaml.YAMLToJSON(examples.Shop())
	if err != nil {
		t.Fatal(err)
	}
	if err := json.Unmarshal(text, &shop); err != nil {
		t.Fatal(err)
	}
	router := nmr.NewRouter("a", nmr.Limits{})
	channel := nmr.NewChannel(router.Deliver, nmr.Limits{})
	for _, service := range shop.Spec.Services {
		d := components.Deployment{Namespace: "default", Service: "default/" + service.Name, Channel: channel}
		unit, err := flow.Component().Service.Deploy(t.Context(), d, service.Flow)
		if err != nil {
			t.Fatalf("%s: %v", service.Name, err)
		}
		router.Activate(nmr.Endpoint{Service: d.Service, Handler: unit.Serve})
	}
	return channel
}

func TestShopIsValidAndNeedsNothingElse(t *testing.T) {
	loader, err := assembly.NewLoader(0, flow.Component(), httpbinding.New().Component())
	if err != nil {
		t.Fatal(err)
	}
	shop, err := loader.Parse("shop.yaml", examples.Shop(), "")
	if err != nil {
		t.Fatal(err)
	}
	if warnings := assembly.Warnings(shop, func(string) bool { return false }); len(warnings) > 0 {
		t.Error(warnings)
	}
}

func TestShopAnswers(t *testing.T) {
	shop := openShop(t)
	for _, c := range []struct{ service, sku, body, want string }{
		{"stock-level", "tea", "", `{"inStock":42,"name":"Assam tea","priceCents":450,"sku":"tea"}`},
		{"stock-level", "cocoa", "", `{"inStock":0,"name":"Dark cocoa","priceCents":625,"sku":"cocoa"}`},
		{"stock-level", "gin", "", `we sell tea, coffee and cocoa, not gin`},
		{"quote", "", `{"sku": "tea", "count": 3}`, `{"count":3,"sku":"tea","totalCents":1350}`},
		{"quote", "", `{"sku": "coffee"}`, `{"count":1,"sku":"coffee","totalCents":900}`},
		{"quote", "", ``, `we sell tea, coffee and cocoa, not null`},
		{"orders", "", `{"sku": "tea", "count": 3}`, `{"count":3,"order":"first","sku":"tea","totalCents":1350}`},
	} {
		reply, err := shop.Call(t.Context(), nmr.Address{Name: "default/" + c.service}, &nmr.Message{
			ID:         "first",
			Body:       []byte(c.body),
			Properties: nmr.Properties{reserved.HTTPParam + "sku": nmr.String(c.sku)},
		})
		if err != nil {
			reply = &nmr.Message{Body: []byte(err.Error())}
		}
		if !strings.HasSuffix(string(reply.Body), c.want) {
			t.Errorf("%s %s%s: got %s, want %s", c.service, c.sku, c.body, reply.Body, c.want)
		}
	}
}
