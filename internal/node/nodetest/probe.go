package nodetest

import (
	"context"
	"fmt"

	"github.com/esbnode/esbnode/pkg/components"
	"github.com/esbnode/esbnode/pkg/nmr"
)

// Probe is a provider that a test writes. It is told where it runs, and the note in its settings.
type Probe func(ctx context.Context, at Place, x *nmr.Exchange) (*nmr.Message, error)

// Place is where a probe is deployed.
type Place struct{ Node, Service, Note string }

type probeSettings struct {
	Note      string `json:"note" refs:"config,secret" doc:"Any text, for the probe."`
	FailStart string `json:"failStart" doc:"A node on which the start fails."`
}

// Provide lets the nodes that start later host services of the component "probe", all served by serve.
func (c *Cluster) Provide(serve Probe) *Cluster {
	deploy := func(_ context.Context, d components.Deployment, s probeSettings) (*components.Unit, error) {
		at := Place{d.Node, d.Service, s.Note}
		return &components.Unit{
			Serve: func(ctx context.Context, x *nmr.Exchange) (*nmr.Message, error) { return serve(ctx, at, x) },
			Start: func(context.Context) error {
				if s.FailStart == d.Node {
					return fmt.Errorf("the probe with the note %q was told not to start", s.Note)
				}
				return nil
			},
		}, nil
	}
	c.Config.Components = []components.Component{{Name: "probe", Service: components.Describe("Serves as the test says.", deploy)}}
	return c
}
