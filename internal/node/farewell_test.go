package node_test

import (
	"context"
	"net/http"
	"testing"

	"github.com/esbnode/esbnode/internal/node/nodetest"
)

func TestDrainingNodeAnswersAndAsksCallersToHangUp(t *testing.T) {
	c := nodetest.New(t)
	c.Config.DrainDelay, c.Config.DrainTimeout = nodetest.Patience, 2*nodetest.Patience
	c.Start("a").Apply("a", nodetest.Assembly("app", `
  inbounds: [{http: {path: /}, to: one}]
  services: [{name: one, flow: [{transform: {jq: "1"}}]}]`))
	n := c.Take("a")
	closes := func() bool {
		response, err := http.Get("http://" + n.HTTPAddr())
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		if response.StatusCode != http.StatusOK {
			t.Fatal(response.Status)
		}
		return response.Close
	}
	if closes() {
		t.Error("a ready node closes its connections")
	}
	ctx, hurry := context.WithCancel(t.Context())
	stopped := make(chan error)
	go func() { stopped <- n.Stop(ctx) }()
	nodetest.Await(t, "an answer that ends its connection", closes)
	hurry()
	<-stopped
}
