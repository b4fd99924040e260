package flow

import (
	"context"

	"github.com/esbnode/esbnode/internal/expr"
	"github.com/esbnode/esbnode/pkg/nmr"
)

type fault struct {
	Code    expr.Value `json:"code" required:"true" doc:"The fault's code, as a literal or {jq: ...}. An HTTP inbound answers a code such as http-409 with that status, and most others with 422."`
	Message expr.Value `json:"message" doc:"What to tell the caller, as a literal or {jq: ...}."`
	Detail  expr.Value `json:"detail" doc:"Any further JSON, as a literal or {jq: ...}."`
}

func compileFault(s *step, at site) action {
	code, message := at.expression("/fault/code", s.Fault.Code), at.expression("/fault/message", s.Fault.Message)
	detail := at.expression("/fault/detail", s.Fault.Detail)
	if s.Fault.Code.IsZero() {
		at.problem("/fault/code", "a fault needs a code")
	}
	return func(ctx context.Context, r *run) (err error) {
		failure := &nmr.Failure{Kind: nmr.KindFault}
		if failure.Code, err = code.Text(ctx, r.scope); err == nil && failure.Code == "" {
			err = nmr.Faultf(expr.CodeExpression, "the code is empty")
		}
		if failure.Message = failure.Code; err == nil && message != nil {
			failure.Message, err = message.Text(ctx, r.scope)
		}
		if err == nil && detail != nil {
			var value any
			value, err = detail.Eval(ctx, r.scope)
			failure.Detail = expr.Encode(value)
		}
		if err != nil {
			return at.blame(err)
		}
		return failure
	}
}
