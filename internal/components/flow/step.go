package flow

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/esbnode/esbnode/internal/expr"
	"github.com/esbnode/esbnode/pkg/components"
	"github.com/esbnode/esbnode/pkg/nmr"
)

type steps []step

type step struct {
	Transform *transform `json:"transform" doc:"Verb: computes a new JSON body."`
	Call      *string    `json:"call" doc:"Verb: calls this service or interface with the body, and waits. The reply replaces the body; a fault or an error ends the flow."`
	Send      *string    `json:"send" doc:"Verb: sends the body to this service or interface, and goes on once the message is stored. The body stays as it is."`

	Into      *string    `json:"into" doc:"For transform and call: puts the result in the field of $vars that has this name, and leaves the body as it is."`
	Operation expr.Value `json:"operation" doc:"For call and send: the operation to ask for, as a literal or {jq: ...}. Without it the message has none."`
	Key       expr.Value `json:"key" doc:"For call and send: the message's key, as a literal or {jq: ...}. Without it the message has the key of the flow's request."`
}

// action is a compiled step.
type action func(ctx context.Context, r *run) error

type verb struct {
	name    string
	given   bool
	options []string
	compile func(s *step, at site) action
}

func verbs(s *step) []verb {
	return []verb{
		{"transform", s.Transform != nil, []string{"into"}, compileTransform},
		{"call", s.Call != nil, []string{"into", "operation", "key"}, compileCall},
		{"send", s.Send != nil, []string{"operation", "key"}, compileSend},
	}
}

type option struct {
	name  string
	given bool
}

func options(s *step) []option {
	return []option{{"into", s.Into != nil}, {"operation", !s.Operation.IsZero()}, {"key", !s.Key.IsZero()}}
}

// site is where a step stands. The actions of a flow with problems are never run.
type site struct {
	report *components.Report
	// deployment is nil while settings are only being checked.
	deployment *components.Deployment
	// path is the step's JSON Pointer. Message ids are derived from it.
	path string
	// label names the step to people.
	label string
	last  bool
}

func (s steps) compile(at site) []action {
	if len(s) == 0 {
		at.problem("", "a flow needs at least one step")
	}
	actions := make([]action, len(s))
	for i := range s {
		here := at
		here.path, here.last = fmt.Sprintf("%s/%d", at.path, i), i == len(s)-1
		if v, ok := s[i].verb(here); ok {
			here.label = fmt.Sprintf("step %d (%s)", i+1, v.name)
			actions[i] = v.compile(&s[i], here)
		}
	}
	return actions
}

// verb returns the step's one verb, and reports the options that it does not take.
func (s *step) verb(at site) (chosen verb, ok bool) {
	var names []string
	for _, v := range verbs(s) {
		names = append(names, v.name)
		if v.given && ok {
			at.problem("/"+v.name, `a step has one verb, and this one has %s and %s: start a new step with "- %[2]s:"`, chosen.name, v.name)
			return verb{}, false
		}
		if v.given {
			chosen, ok = v, true
		}
	}
	if !ok {
		at.problem("", "a step needs a verb: one of %s", strings.Join(names, ", "))
		return verb{}, false
	}
	for _, o := range options(s) {
		if o.given && !slices.Contains(chosen.options, o.name) {
			at.problem("/"+o.name, "%s does not take %s: it takes %s", chosen.name, o.name, strings.Join(chosen.options, ", "))
		}
	}
	return chosen, true
}

func (at site) problem(field, format string, args ...any) {
	at.report.Problem(at.path+field, format, args...)
}

// expression compiles the value of a field. It returns nil if that was left out.
func (at site) expression(field string, value expr.Value) *expr.Expr {
	if value.IsZero() {
		return nil
	}
	compiled, err := value.Compile()
	if err != nil {
		at.problem(field+"/jq", "%v", err)
	}
	return compiled
}

var variableName = regexp.MustCompile(`^[A-Za-z_]\w*$`)

// variable returns the name that into gives, or "" if the result replaces the body.
func (at site) variable(into *string) string {
	if into == nil {
		return ""
	}
	if !variableName.MatchString(*into) {
		at.problem("/into", "%q could not be read as $vars.NAME: use letters, digits and underscores, and no digit first", *into)
	}
	return *into
}

// blame names the step in a failure of its own.
func (at site) blame(err error) error {
	failure := nmr.AsFailure(err)
	failure.Message = at.label + ": " + failure.Message
	return failure
}
