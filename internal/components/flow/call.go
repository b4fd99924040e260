package flow

import (
	"context"

	"github.com/esbnode/esbnode/internal/expr"
)

func compileCall(s *step, at site) action {
	target := compileTarget(s, at, "/call", *s.Call)
	into := at.variable(s.Into)
	return func(ctx context.Context, r *run) error {
		reply, err := target.call(ctx, r, into != "" || !at.last)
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
