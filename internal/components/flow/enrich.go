package flow

import (
	"context"

	"github.com/esbnode/esbnode/internal/expr"
)

func compileEnrich(s *step, at site) action {
	target, how := compileTarget(s, at, "/enrich", *s.Enrich), s.Merge
	if how.IsZero() {
		how = expr.JQ(". + $reply")
	}
	merge := at.program("/merge", how)
	return func(ctx context.Context, r *run) error {
		reply, err := target.call(ctx, r, true)
		if err != nil {
			return err
		}
		r.scope.Reply = expr.BodyOf(reply)
		merged, err := merge.Eval(ctx, r.scope)
		if r.scope.Reply = (expr.Body{}); err != nil {
			return at.blame(err)
		}
		r.takeResult(merged)
		return nil
	}
}
