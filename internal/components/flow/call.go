package flow

import (
	"context"

	"github.com/esbnode/esbnode/internal/expr"
)

func compileCall(s *step, at site) action {
	target := compileTarget(s, at, "/call", *s.Call)
	into := at.variable(s.Into)
	return func(ctx context.Context, r *run) error {
		request, err := target.message(ctx, r)
		if err != nil {
			return err
		}
		if into != "" || !at.last {
			// The reply is for a later step, which needs it whole and readable.
			request.Headers = without(request.Headers, shapesReply)
		}
		reply, err := at.deployment.Channel.Call(ctx, target.address, request)
		switch {
		case err != nil:
			return err
		case into != "":
			r.scope.SetVar(into, expr.BodyOf(reply))
		default:
			r.takeReply(reply)
		}
		return nil
	}
}
