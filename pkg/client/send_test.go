package client_test

import (
	"context"
	"strings"
	"testing"

	"github.com/esbnode/esbnode/internal/node/nodetest"
	"github.com/esbnode/esbnode/pkg/client"
	"github.com/esbnode/esbnode/pkg/components"
	"github.com/esbnode/esbnode/pkg/nmr"
	esbnodev1 "github.com/esbnode/esbnode/proto/esbnode/v1"
)

func TestAPluginsHugeAnswerToASendCostsOnlyThatSend(t *testing.T) {
	huge := &nmr.Message{Body: make([]byte, 32<<20)}
	serve := func(_ context.Context, x *nmr.Exchange) (*nmr.Message, error) {
		if x.In.ID == "reply" {
			return huge, nil
		}
		return nil, &nmr.Failure{Kind: nmr.KindFault, Code: "no", Reply: huge}
	}
	role := components.Describe("Answers too much.", func(context.Context, components.Deployment, struct{}) (*components.Unit, error) {
		return &components.Unit{Serve: serve}, nil
	})
	cluster := nodetest.New(t).Start("a")
	c := dial(t, cluster.Node("a").GRPCAddr())
	go c.Serve(t.Context(), client.Plugin{Component: components.Component{Name: "p", Service: role}}) //nolint:errcheck // it ends with the test
	nodetest.Await(t, "the plugin", func() bool { return strings.Contains(cluster.Log(), "a plugin has connected") })
	cluster.Apply("a", nodetest.Assembly("app", "\n  services: [{name: s, plugin: {name: p}, retry: {attempts: 1}}]"))

	want := map[string]string{"reply": nmr.CodeIllegalMove, "fault": "no"}
	for id := range want {
		if _, err := c.Send(t.Context(), "s", &nmr.Message{ID: id}); err != nil {
			t.Fatal(err)
		}
	}
	var page *esbnodev1.ListDeadLettersResponse
	nodetest.Await(t, "two dead letters", func() bool {
		page, _ = c.Admin().ListDeadLetters(t.Context(), &esbnodev1.ListDeadLettersRequest{})
		return len(page.GetDeadLetters()) == 2
	})
	for _, letter := range page.DeadLetters {
		if letter.Cause.Code != want[letter.MessageId] {
			t.Errorf("%s: got %v, want %s", letter.MessageId, letter.Cause, want[letter.MessageId])
		}
	}
}
