//go:build realkafka

package process_test

import (
	"bytes"
	"crypto/rand"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/esbnode/esbnode/test/rig"
)

func TestCurlCrossesNodes(t *testing.T) {
	l := newLab(t)
	a, _, _ := l.start("a"), l.start("b"), l.start("c")
	l.apply(a, `
  inbounds:
    - {http: {path: /mirror}, to: mirror}
  services:
    - {name: mirror, placement: {labels: {node: c}}, http: {url: BACKEND}}
    - {name: on-b, placement: {labels: {node: b}}, http: {url: BACKEND}}
    - {name: everywhere, http: {url: BACKEND}}
`, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		slices.Reverse(body) // so that no node can have given the reply by itself
		_, _ = w.Write(body)
	})

	mirror := func(t *testing.T, n *rig.Node, body []byte) {
		t.Helper()
		replyFile := filepath.Join(t.TempDir(), "reply")
		curl := exec.CommandContext(l.ctx, "curl", "--silent", "--show-error", "--noproxy", "*", "--data-binary", "@-",
			"--output", replyFile, "--dump-header", "-", n.URL("/mirror"))
		curl.Stdin = bytes.NewReader(body)
		head, err := curl.CombinedOutput()
		if err != nil || !bytes.Contains(head, []byte(" 200 OK")) || !bytes.Contains(head, []byte("Esb-Node: c\r\n")) {
			t.Fatalf("want 200 from node c, got %v:\n%s", err, head)
		}
		reply, err := os.ReadFile(replyFile)
		if slices.Reverse(reply); err != nil || !bytes.Equal(reply, body) {
			t.Fatalf("the reply of %d bytes does not mirror the %d that were sent (%v)", len(reply), len(body), err)
		}
	}

	t.Run("a small body", func(t *testing.T) { mirror(t, a, []byte("hello")) })
	t.Run("8 MiB", func(t *testing.T) {
		body := make([]byte, 8<<20)
		rand.Read(body)
		mirror(t, a, body)
	})
	t.Run("a late node", func(t *testing.T) {
		d, err := l.Start(l.ctx, "d")
		if err != nil {
			t.Fatal(err)
		}
		routes, err := d.Routes(l.ctx)
		var got []string
		for _, route := range routes {
			got = append(got, route.Service+"@"+route.Node)
		}
		slices.Sort(got)
		want := []string{"everywhere@a", "everywhere@b", "everywhere@c", "everywhere@d", "mirror@c", "on-b@b"}
		if !slices.Equal(got, want) {
			t.Fatalf("once ready it has the routes %v (%v), want %v", got, err, want)
		}
		mirror(t, d, []byte("hello"))
	})
}
