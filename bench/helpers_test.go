package bench

import (
	"context"
	"testing"

	"github.com/esbnode/esbnode/internal/node/nodetest"
	"github.com/esbnode/esbnode/pkg/nmr"
)

const payloadBytes = 1 << 10

var service = nmr.Address{Name: "default/service"}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func echo(_ context.Context, _ nodetest.Place, x *nmr.Exchange) (*nmr.Message, error) {
	return x.In, nil
}

// deploy starts nodes in this process, and puts service on those that have the labels.
func deploy(t testing.TB, provider nodetest.Probe, labels string, nodes ...string) *nodetest.Cluster {
	t.Helper()
	c := nodetest.New(t).Provide(provider).Start(nodes...)
	c.Apply(nodes[0], nodetest.Assembly("bench", " {services: [{name: service, probe: {}, placement: {labels: {"+labels+"}}}]}"))
	return c
}
