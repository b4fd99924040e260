//go:build realkafka

package process_test

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	esbnodev1 "github.com/esbnode/esbnode/proto/esbnode/v1"
	"github.com/esbnode/esbnode/test/rig"
)

func TestAMessageThatCrashesItsNodeIsDeadLettered(t *testing.T) {
	t.Run("its node restarts at once", func(t *testing.T) { testCrashes(t, atOnce, "b") })
	t.Run("its node restarts late", func(t *testing.T) { testCrashes(t, onceAdopted, "b") })
	t.Run("its peers take over", func(t *testing.T) { testCrashes(t, never, "b", "c", "d", "e", "f") })
}

// comeback says whether a killed node, as a peer lists it, is to be started again now.
type comeback func(*esbnodev1.Node) bool

func atOnce(*esbnodev1.Node) bool        { return true }
func onceAdopted(n *esbnodev1.Node) bool { return n.State == "gone" && n.QueueReader != "" }
func never(*esbnodev1.Node) bool         { return false }

// testCrashes places a service on the workers, and kills whichever hands its backend the deadly message.
func testCrashes(t *testing.T, due comeback, workers ...string) {
	const (
		deadly = "deadly"
		// The healthy messages are in hand, and known to be, when the deadly one comes.
		handling, spacing = time.Second, 100 * time.Millisecond
		// The first crash may leave no trace, and three more are counted.
		maxKills = 4
	)
	l := newLab(t)
	front := l.start("a")
	var nodes sync.Map
	start := func(id string) {
		// The backend learns from this setting which node is calling.
		config := t.TempDir()
		l.must(os.Mkdir(filepath.Join(config, "default"), 0o755))
		l.must(os.WriteFile(filepath.Join(config, "default", "node"), []byte(id), 0o644))
		n, err := l.Launch(id, "--label", "role=worker", "--config-dir", config)
		l.must(err)
		nodes.Store(id, n)
		if err := n.AwaitReady(l.ctx); err != nil && !n.Exited() {
			t.Fatal(err)
		}
	}
	for _, id := range workers {
		start(id)
	}

	var delivered, healthy, kills tally
	l.apply(front, `
  inbounds:
    - {http: {path: /send}, to: fragile, pattern: in-only}
  services:
    - name: fragile
      placement: {labels: {role: worker}}
      http: {url: BACKEND, headers: {Calling-Node: "${config:node}"}}
`, func(_ http.ResponseWriter, r *http.Request) {
		body := bodyOf(r)
		if body == deadly {
			n, _ := nodes.Load(r.Header.Get("Calling-Node"))
			kills.add(deadly)
			n.(*rig.Node).Kill()
			return
		}
		select {
		case <-time.After(handling):
			delivered.add(body)
		case <-r.Context().Done():
		}
	})

	for i := range 10 {
		body := deadly
		if i != 6 {
			body = fmt.Sprint("healthy ", i)
			healthy.add(body)
		}
		_, err := post(front.URL("/send"), body, http.StatusAccepted)
		l.must(err)
		time.Sleep(spacing)
	}

	var letters []*esbnodev1.DeadLetter
	l.await(func() error {
		if kills.of(deadly) > maxKills {
			t.Fatalf("it has taken down more than %d processes", maxKills)
		}
		listed, err := front.Client.Admin().ListNodes(l.ctx, &esbnodev1.ListNodesRequest{})
		l.must(err)
		for _, member := range listed.Nodes {
			if n, isWorker := nodes.Load(member.Id); isWorker && n.(*rig.Node).Exited() && due(member) {
				start(member.Id)
			}
		}
		if letters, err = front.DeadLetters(l.ctx); err == nil && len(letters) == 0 {
			err = errors.New("there is no dead letter")
		}
		if err == nil && len(letters) == 1 {
			err = delivered.covers(&healthy)
		}
		return err
	})
	if len(letters) != 1 || string(letters[0].Message.Body) != deadly || letters[0].Cause.Code != "crashed" {
		for _, letter := range letters {
			t.Logf("dead letter: %q, %v", letter.Message.Body, letter.Cause)
		}
		t.Error("want only the deadly message, with the code crashed")
	}
}
