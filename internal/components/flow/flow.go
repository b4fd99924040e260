// Package flow is the engine that takes a message through a list of steps.
//
// To add a verb, give [step] a field for it, write its file, and list it in [verbs].
package flow

import (
	"context"
	"errors"
	"fmt"

	"github.com/esbnode/esbnode/pkg/components"
	"github.com/esbnode/esbnode/pkg/nmr"
)

// Component returns the flow engine.
func Component() components.Component {
	return components.Component{
		Name: "flow",
		Service: components.Describe(
			"Takes each message through a list of steps, and replies with the body that the last one leaves. "+
				"A step is one verb and its options.", deploy),
	}
}

// Check compiles the steps as a deployment would, and keeps only the findings.
func (s steps) Check(report *components.Report) {
	s.compile(site{report: report})
}

func deploy(_ context.Context, d components.Deployment, s steps) (*components.Unit, error) {
	var report components.Report
	all := s.compile(site{report: &report, deployment: &d, last: true})
	if len(report.Problems) > 0 {
		return nil, fmt.Errorf("flow%s: %s", report.Problems[0].Path, report.Problems[0].Text)
	}
	maxBytes := d.Channel.Limits().MessageBytes
	return &components.Unit{Serve: nmr.Simple(func(ctx context.Context, in *nmr.Message) (*nmr.Message, error) {
		r := newRun(in, maxBytes)
		if err := all(ctx, r); errors.Is(err, errFiltered) {
			return r.finish(nil), nil
		} else if err != nil {
			return nil, err
		}
		return r.finish(r.reply()), nil
	})}, nil
}
