package expr

import (
	"context"

	"github.com/itchyny/gojq"

	"github.com/esbnode/esbnode/pkg/nmr"
)

// CodeExpression is the fault of a program that fails, or does not give exactly one value.
const CodeExpression = "expression"

// Expr is a compiled [Value]. It may be evaluated concurrently.
type Expr struct {
	literal any
	program *program
}

// Eval returns nil, a bool, a string, a []any, a map[string]any or a number (an
// int, a float64, a *big.Int or a json.Number), which the caller must not change.
//
// Its errors are of type *nmr.Failure, and are faults where another attempt
// would fail in the same way.
func (e *Expr) Eval(ctx context.Context, s *Scope) (any, error) {
	if e.program == nil {
		return e.literal, nil
	}
	return e.program.run(ctx, s)
}

// Text is [Expr.Eval] for a place that takes text. A string is itself, null is
// empty, and anything else is written as JSON.
func (e *Expr) Text(ctx context.Context, s *Scope) (string, error) {
	result, err := e.Eval(ctx, s)
	if err != nil || result == nil {
		return "", err
	}
	if text, ok := result.(string); ok {
		return text, nil
	}
	return string(Encode(result)), nil
}

// Encode writes a result of [Expr.Eval] as compact JSON, with its keys sorted.
func Encode(result any) []byte {
	text, _ := gojq.Marshal(result) // fails for nothing that a program can give
	return text
}

func failed(format string, args ...any) error {
	return nmr.Faultf(CodeExpression, format, args...)
}
