package flow_test

import (
	"testing"

	"github.com/esbnode/esbnode/internal/reserved"
	"github.com/esbnode/esbnode/pkg/nmr"
)

func request() *nmr.Message {
	return &nmr.Message{
		Body: packed(`{"a":1}`), ContentType: "application/x-order", Key: "k", Priority: 7,
		Properties:  nmr.Properties{"zone": nmr.Long(1), reserved.HTTPMethod: nmr.String("PUT")},
		Attachments: []nmr.Attachment{{Name: "scan", Data: []byte{1}}},
		Headers: headers{
			"Authorization": {"Bearer x"}, "X-Trace": {"1", "2"}, "Accept-Encoding": {"br"},
			"Content-Encoding": {"gzip"}, "Content-Length": {"31"},
		},
	}
}

func answer() *nmr.Message {
	return &nmr.Message{
		Body: packed(`{"b":2}`), ContentType: "application/x-stock",
		Properties: nmr.Properties{"shelf": nmr.Long(3), reserved.HTTPStatus: nmr.Long(201)},
		Headers:    headers{"Set-Cookie": {"a=1", "b=2"}, "content-encoding": {"gzip"}, "Etag": {`"v1"`}, "Location": {"/1"}},
	}
}

func TestWhatFlowsOn(t *testing.T) {
	for _, c := range []struct {
		name, steps string
		change      func(last *nmr.Message)
	}{
		{"a last call gets the request as it came", `[{call: stock}]`, func(*nmr.Message) {}},
		{"a reply that is to be read is not asked for packed", `[{call: stock, into: s}]`, func(m *nmr.Message) {
			delete(m.Headers, "Accept-Encoding")
		}},
		{"a transform drops the old body's headers", `[{transform: {jq: .a}}, {call: stock}]`, func(m *nmr.Message) {
			m.Body, m.ContentType = []byte("1"), "application/json"
			delete(m.Headers, "Content-Encoding")
			delete(m.Headers, "Content-Length")
		}},
		{"a reply brings only its encoding", `[{call: stock}, {call: stock}]`, func(m *nmr.Message) {
			m.Body, m.ContentType = answer().Body, answer().ContentType
			delete(m.Headers, "Content-Encoding")
			delete(m.Headers, "Content-Length")
			m.Headers["content-encoding"] = []string{"gzip"}
		}},
	} {
		t.Run(c.name, func(t *testing.T) {
			b := newBus(t).flow("main", c.steps).backend("shop/stock", answer(), nil)
			b.call(request())
			want := request()
			c.change(want)
			expect(t, "the last request", b.seen[len(b.seen)-1], want)
		})
	}
}

func TestAReplysAttachmentsReplaceTheRequests(t *testing.T) {
	reply := &nmr.Message{Attachments: []nmr.Attachment{{Name: "invoice"}}}
	b := newBus(t).flow("main", `[{call: stock}, {transform: {jq: .}}, {send: stock}]`).backend("shop/stock", reply, nil)
	expect(t, "in the reply", b.call(request()).Attachments, reply.Attachments)
	expect(t, "in the send", b.seen[1].Attachments, reply.Attachments)
}

func TestWhatComesBack(t *testing.T) {
	echo := &nmr.Message{Body: request().Body, ContentType: request().ContentType, Headers: headers{"Content-Encoding": {"gzip"}}}
	for steps, want := range map[string]*nmr.Message{
		`[{send: stock}]`:                echo,
		`[{call: stock, into: s}]`:       echo,
		`[{transform: {jq: .a}}]`:        {Body: []byte("1"), ContentType: "application/json"},
		`[{call: stock}]`:                answer(),
		`[{call: stock}, {send: stock}]`: answer(),
		`[{transform: {jq: .a}}, {call: stock}, {transform: {jq: .b}, into: b}]`: answer(),
		`[{call: stock}, {transform: {jq: .b}}]`: {
			Body: []byte("2"), ContentType: "application/json",
			Properties: nmr.Properties{"shelf": nmr.Long(3)}, Headers: headers{"Set-Cookie": {"a=1", "b=2"}},
		},
	} {
		shared := answer()
		expect(t, steps, newBus(t).flow("main", steps).backend("shop/stock", shared, nil).call(request()), want)
		expect(t, "the backend's own message", shared, answer())
	}
}
