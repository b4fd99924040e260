package componenttest_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/esbnode/esbnode/pkg/components"
	"github.com/esbnode/esbnode/pkg/components/componenttest"
	"github.com/esbnode/esbnode/pkg/nmr"
)

// This is the component that docs/components.md shows.

type settings struct {
	Greeting string `json:"greeting" default:"Hello" doc:"What to say before the name."`
}

func greeter() components.Component {
	return components.Component{
		Name:    "greeter",
		Service: components.Describe("Greets whoever the body names.", deploy),
	}
}

func deploy(_ context.Context, _ components.Deployment, s settings) (*components.Unit, error) {
	return &components.Unit{
		Serve: nmr.Simple(func(_ context.Context, in *nmr.Message) (*nmr.Message, error) {
			return &nmr.Message{Body: fmt.Appendf(nil, "%s, %s", s.Greeting, in.Body)}, nil
		}),
	}, nil
}

func TestGreeter(t *testing.T) {
	componenttest.Service(t, greeter(), componenttest.ServiceCase{
		Settings: `{"greeting": "Hi"}`,
		Request:  &nmr.Message{Body: []byte("Ada")},
		Check: func(reply *nmr.Message) error {
			if string(reply.Body) != "Hi, Ada" {
				return fmt.Errorf("got %q", reply.Body)
			}
			return nil
		},
	})
}
