package flow

import (
	"context"

	"github.com/esbnode/esbnode/internal/expr"
)

type transform struct {
	JQ string `json:"jq" required:"true" doc:"A jq program that gives exactly one value. It sees the body as ., beside $message, $request and $vars."`
}

func compileTransform(s *step, at site) action {
	program := at.expression("/transform", expr.JQ(s.Transform.JQ))
	into := at.variable(s.Into)
	return func(ctx context.Context, r *run) error {
		result, err := program.Eval(ctx, r.scope)
		if err != nil {
			return at.blame(err)
		}
		r.keep(result, into)
		return nil
	}
}
