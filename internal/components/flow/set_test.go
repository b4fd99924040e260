package flow_test

import (
	"testing"

	"github.com/esbnode/esbnode/internal/reserved"
	"github.com/esbnode/esbnode/pkg/nmr"
)

func TestSetChangesWhatFollowsAndNotTheRequest(t *testing.T) {
	b := newBus(t).backend("shop/stock", nil, nil).flow("main", `[
		{set: {key: {jq: .id}, priority: 7,
			properties: {id: {jq: .id}, price: 1.5, rush: true, was: {jq: $message.key}, old: {jq: "null"}},
			headers: {x-tag: {jq: '["a", 2]'}, X-OLD: {jq: "null"}}}},
		{send: stock}, {transform: {jq: '$message | [.key, .priority, .headers["x-tag"]]'}}]`)
	request := func() *nmr.Message {
		return &nmr.Message{
			Body: []byte(`{"id":590518626939830271}`), Key: "k",
			Properties: nmr.Properties{"old": nmr.Long(1), "kept": nmr.Long(2)},
			Headers:    headers{"x-old": {"1"}, "x-tag": {"z"}, "Kept": {"2"}},
		}
	}
	in := request()
	expect(t, "reply", string(b.call(in).Body), `["590518626939830271",7,["a","2"]]`)
	expect(t, "the request afterwards", in, request())
	expect(t, "the send", b.seen[0], &nmr.Message{
		Body: in.Body, Key: "590518626939830271", Priority: 7,
		Properties: nmr.Properties{
			"id": nmr.Long(590518626939830271), "price": nmr.Double(1.5), "rush": nmr.Bool(true), "was": nmr.String("k"), "kept": nmr.Long(2),
		},
		Headers: headers{"X-Tag": {"a", "2"}, "Kept": {"2"}},
	})
}

func TestSetShapesTheReplyWhateverFollows(t *testing.T) {
	const set = `{set: {status: 201, replyHeaders: {location: {jq: '"/orders/\(.)"'}, server: {jq: "null"}}}}, {set: {key: k}}`
	backends := &nmr.Message{Headers: headers{"Server": {"erp"}, "Vary": {"*"}}, Properties: nmr.Properties{reserved.HTTPStatus: nmr.Long(200)}}
	created := nmr.Properties{reserved.HTTPStatus: nmr.Long(201)}
	for rest, want := range map[string]headers{
		`{call: erp}`:             {"Location": {"/orders/7"}, "Vary": {"*"}},
		`{filter: {jq: "false"}}`: {"Location": {"/orders/7"}},
	} {
		reply := newBus(t).flow("main", "["+set+", "+rest+"]").backend("shop/erp", backends, nil).call(body("7"))
		expect(t, rest, reply, &nmr.Message{Headers: want, Properties: created})
	}
	expect(t, "the backend's own reply", backends.Properties[reserved.HTTPStatus], nmr.Long(200))
}

func TestSetRefusesWhatDoesNotFit(t *testing.T) {
	for field, request := range map[string]string{
		`headers: {X-Name: {jq: .}}`:      `"a\r\nSet-Cookie: b"`,
		`replyHeaders: {X-Name: {jq: .}}`: `["a", "\n"]`,
		`properties: {p: {jq: .}}`:        `{}`,
		`properties: {q: {jq: .}}`:        `9223372036854775808`,
		`priority: {jq: .}`:               `"1"`,
		`status: {jq: .}`:                 `101`,
	} {
		expect(t, field, newBus(t).flow("main", "[{set: {"+field+"}}]").outcome(request), "fault expression")
	}
}

func TestSetMayDescribeANewBody(t *testing.T) {
	const set = `{set: {headers: {Content-Language: fr}}}, {set: {key: k}}`
	for _, steps := range []string{`{transform: {jq: '1'}}, ` + set + `, {send: stock}`, set + `, {send: stock, body: 1}`} {
		b := newBus(t).backend("shop/stock", nil, nil).flow("main", "["+steps+"]")
		b.call(&nmr.Message{Headers: headers{"content-language": {"en"}, "Etag": {"old"}}})
		expect(t, steps, b.seen[0].Headers, headers{"Content-Language": {"fr"}})
	}
}
