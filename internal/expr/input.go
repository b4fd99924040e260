package expr

import (
	"slices"
	"strings"

	"github.com/itchyny/gojq"
)

// readsInput reports whether a query may look at ".". A program that does not
// works on any body, and costs no parsing. In doubt the answer is yes.
func readsInput(q *gojq.Query) bool {
	switch {
	case q == nil:
		return false
	case len(q.FuncDefs) > 0:
		return true
	case q.Term != nil:
		return termReadsInput(q.Term)
	}
	switch q.Op {
	case gojq.OpPipe:
		if len(q.Patterns) == 0 {
			return readsInput(q.Left)
		}
		if slices.ContainsFunc(q.Patterns, func(p *gojq.Pattern) bool { return p.Name == "" }) {
			return true
		}
	case gojq.OpAssign, gojq.OpModify, gojq.OpUpdateAdd, gojq.OpUpdateSub,
		gojq.OpUpdateMul, gojq.OpUpdateDiv, gojq.OpUpdateMod, gojq.OpUpdateAlt:
		return true
	}
	return readsInput(q.Left) || readsInput(q.Right)
}

func termReadsInput(t *gojq.Term) bool {
	for _, suffix := range t.SuffixList {
		if i := suffix.Index; i != nil && (stringReadsInput(i.Str) || readsInput(i.Start) || readsInput(i.End)) {
			return true
		}
	}
	switch t.Type {
	case gojq.TermTypeNull, gojq.TermTypeTrue, gojq.TermTypeFalse, gojq.TermTypeNumber:
		return false
	case gojq.TermTypeString:
		return stringReadsInput(t.Str)
	case gojq.TermTypeFunc:
		return !isVariable(t.Func.Name) && (t.Func.Name != "now" || len(t.Func.Args) > 0)
	case gojq.TermTypeQuery:
		return readsInput(t.Query)
	case gojq.TermTypeArray:
		return readsInput(t.Array.Query)
	case gojq.TermTypeObject:
		return slices.ContainsFunc(t.Object.KeyVals, func(field *gojq.ObjectKeyVal) bool {
			if field.Val == nil { // {id} is short for {id: .id}
				return !isVariable(field.Key)
			}
			return stringReadsInput(field.KeyString) || readsInput(field.KeyQuery) || readsInput(field.Val)
		})
	case gojq.TermTypeIf:
		// Without an else, the result may be the input.
		return t.If.Else == nil || readsInput(t.If.Cond) || readsInput(t.If.Then) || readsInput(t.If.Else) ||
			slices.ContainsFunc(t.If.Elif, func(branch *gojq.IfElif) bool {
				return readsInput(branch.Cond) || readsInput(branch.Then)
			})
	}
	return true
}

func stringReadsInput(s *gojq.String) bool {
	return s != nil && slices.ContainsFunc(s.Queries, readsInput)
}

func isVariable(name string) bool { return strings.HasPrefix(name, "$") }
