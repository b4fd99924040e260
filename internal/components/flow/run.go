package flow

import (
	"maps"

	"github.com/esbnode/esbnode/internal/expr"
	"github.com/esbnode/esbnode/internal/reserved"
	"github.com/esbnode/esbnode/pkg/nmr"
)

const jsonType = "application/json"

// run is one message's way through a flow. The request and the latest reply are
// kept apart, so that the headers of one never pass for those of the other.
type run struct {
	in    *nmr.Message
	scope *expr.Scope
	// answer is the latest reply that replaced the body, if any.
	answer *nmr.Message
	// computed says that the body is a transform's result, which is encoded only when it leaves.
	computed bool
	result   any
	encoded  []byte
}

func newRun(in *nmr.Message, maxBytes int) *run {
	scope := expr.NewScope(in)
	scope.MaxBytes = maxBytes
	return &run{in: in, scope: scope}
}

func (r *run) takeResult(result any) {
	r.computed, r.result, r.encoded = true, result, nil
	r.scope.SetBody(expr.Result(result))
}

func (r *run) takeReply(reply *nmr.Message) {
	r.answer, r.computed, r.result, r.encoded = reply, false, nil, nil
	r.scope.SetBody(expr.BodyOf(reply))
}

func (r *run) body() (body []byte, contentType string) {
	switch {
	case r.computed:
		if r.encoded == nil {
			r.encoded = expr.Encode(r.result)
		}
		return r.encoded, jsonType
	case r.answer != nil:
		return r.answer.Body, r.answer.ContentType
	}
	return r.in.Body, r.in.ContentType
}

// onward returns the flow's request with the present body.
func (r *run) onward() *nmr.Message {
	m := *r.in
	m.Operation = ""
	m.Body, m.ContentType = r.body()
	if r.computed || r.answer != nil {
		m.Headers = without(m.Headers, describesBody)
	}
	if r.answer == nil {
		return &m
	}
	if !r.computed {
		m.Headers = withEncoding(m.Headers, r.answer.Headers)
	}
	if len(r.answer.Attachments) > 0 {
		m.Attachments = r.answer.Attachments
	}
	return &m
}

// reply returns the flow's answer.
func (r *run) reply() *nmr.Message {
	if r.answer != nil && !r.computed {
		return r.answer
	}
	var m nmr.Message
	if r.answer != nil {
		m = *r.answer
		m.Headers = without(m.Headers, describesBody)
		m.Properties = maps.Clone(m.Properties)
		delete(m.Properties, reserved.HTTPStatus)
	} else if !r.computed {
		m.Headers = withEncoding(nil, r.in.Headers)
	}
	m.Body, m.ContentType = r.body()
	return &m
}
