package nmr_test

import (
	"context"
	"strings"
	"testing"

	"github.com/esbnode/esbnode/pkg/nmr"
)

func TestDefaultLimits(t *testing.T) {
	equal(t, "limits", serving(echo).Limits(), nmr.Limits{MessageBytes: 8 << 20, NestedCalls: 32, ChainedSends: 1000})
}

func TestUnfitMessagesAreRefusedBothWays(t *testing.T) {
	limits := nmr.Limits{MessageBytes: 10}
	for _, c := range []struct {
		m          nmr.Message
		code, text string
	}{
		{nmr.Message{Body: make([]byte, 11)}, nmr.CodeTooLarge, "11 bytes, and the message limit is 10"},
		{nmr.Message{Body: make([]byte, 6), Attachments: []nmr.Attachment{{Data: make([]byte, 5)}}}, nmr.CodeTooLarge, "message limit"},
		{nmr.Message{Properties: nmr.Properties{"p": nmr.String(strings.Repeat("x", nmr.MaxMetadataBytes))}}, nmr.CodeTooLarge, "metadata limit"},
		{nmr.Message{Headers: map[string][]string{"H": make([]string, 20_000)}}, nmr.CodeTooLarge, "metadata limit"},
		{nmr.Message{Priority: 10}, nmr.CodeInvalid, "priority 10"},
		{nmr.Message{Priority: -1}, nmr.CodeInvalid, "priority -1"},
		{nmr.Message{Key: "\xff"}, nmr.CodeInvalid, "UTF-8"},
		{nmr.Message{Properties: nmr.Properties{"p": {}}}, nmr.CodeInvalid, `property "p"`},
		{nmr.Message{Properties: nmr.Properties{"p": nmr.String("\xff")}}, nmr.CodeInvalid, `property "p"`},
		{nmr.Message{Headers: map[string][]string{"\xff": nil}}, nmr.CodeInvalid, "header name"},
		{nmr.Message{Attachments: []nmr.Attachment{{Name: "\xff"}}}, nmr.CodeInvalid, "attachment"},
	} {
		_, channel := node(limits)
		_, err := channel.Call(t.Context(), stock, &c.m)
		failsWith(t, err, c.code, c.text)

		for _, provider := range []nmr.Handler{answering(&c.m, nil), answering(nil, &nmr.Failure{Kind: nmr.KindFault, Reply: &c.m})} {
			_, channel = node(limits, nmr.Endpoint{Service: stock.Name, Handler: provider})
			_, err = channel.Call(t.Context(), stock, &nmr.Message{})
			failsWith(t, err, c.code, "the reply is refused")
		}
	}

	_, channel := node(limits, nmr.Endpoint{Service: stock.Name, Handler: echo})
	_, err := channel.Call(t.Context(), stock, &nmr.Message{Body: make([]byte, 10), Priority: 9, Headers: map[string][]string{"H": {"\xff"}}})
	must(t, err)
}

func TestLoopsEndAtTheirLimits(t *testing.T) {
	for _, c := range []struct {
		name    string
		turn    []nmr.Pattern
		entered int
		text    string
	}{
		{"calls", []nmr.Pattern{nmr.InOut}, 3, "limit of 3 nested calls"},
		{"sends", []nmr.Pattern{nmr.InOnly}, 5, "limit of 5 chained sends"},
		{"a send starts the nesting afresh, and a call keeps the chain", []nmr.Pattern{nmr.InOut, nmr.InOut, nmr.InOnly}, 17, "limit of 5 chained sends"},
	} {
		t.Run(c.name, func(t *testing.T) {
			router, channel := node(nmr.Limits{NestedCalls: 3, ChainedSends: 5})
			entered := 0
			next := func(ctx context.Context) (*nmr.Message, error) {
				return channel.Begin(ctx, &nmr.Exchange{Pattern: c.turn[entered%len(c.turn)], To: stock, In: &nmr.Message{}})
			}
			router.Activate(nmr.Endpoint{Service: stock.Name, Handler: func(ctx context.Context, _ *nmr.Exchange) (*nmr.Message, error) {
				entered++
				derived, cancel := context.WithCancel(ctx)
				defer cancel()
				return next(derived)
			}})
			_, err := next(t.Context())
			failsWith(t, err, nmr.CodeTooDeep, c.text)
			equal(t, "deliveries", entered, c.entered)
		})
	}
}
