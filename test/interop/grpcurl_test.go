//go:build tools

package interop

import (
	"encoding/base64"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/esbnode/esbnode/internal/node/nodetest"
)

func TestGrpcurlListsAndCallsTheBusAndAnInbound(t *testing.T) {
	example, err := os.ReadFile("../../examples/grpc-stock/stock.yaml")
	if err != nil {
		t.Fatal(err)
	}
	cluster := nodetest.New(t).Start("a")
	node := cluster.Node("a").GRPCAddr()
	cluster.Apply("a", strings.ReplaceAll(string(example), "127.0.0.1:9090", node))

	const order, reservation = `{"sku": "tea", "count": 3}`, `{"sku":"tea","left":39}`
	encoded := func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }
	for _, c := range []struct {
		args []string
		want string
	}{
		{[]string{node, "list"}, "\nesbnode.v1.Bus\n"},
		{[]string{node, "list"}, "\nshop.Stock\n"},
		{[]string{node, "list", "esbnode.v1.Bus"}, "esbnode.v1.Bus.Call\n"},
		{[]string{node, "list", "shop.Stock"}, "shop.Stock.Reserve\n"},
		{[]string{node, "describe", "shop.Reservation"}, "int32 left = 2;"},
		{[]string{"-d", order, node, "shop.Stock/Reserve"}, `"left": 39`},
		{[]string{"-d", `{"to": "stock", "message": {"body": "` + encoded(order) + `"}}`, node, "esbnode.v1.Bus/Call"}, encoded(reservation)},
	} {
		if got := run(t, "grpcurl", append([]string{"-plaintext"}, c.args...)...); !strings.Contains(got, c.want) {
			t.Errorf("grpcurl %q printed %q, which lacks %q", c.args, got, c.want)
		}
	}

	response, err := http.Post("http://"+cluster.Node("a").HTTPAddr()+"/reserve", "application/x-www-form-urlencoded", strings.NewReader(order))
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if got, _ := io.ReadAll(response.Body); string(got) != reservation {
		t.Errorf("the example's HTTP path answered %s", got)
	}
}
