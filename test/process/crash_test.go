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
	t.Run("its node restarts", func(t *testing.T) { testCrashes(t, true, "b") })
	t.Run("its peers take over", func(t *testing.T) { testCrashes(t, false, "b", "c", "d", "e", "f", "g") })
}

// testCrashes places a service on the workers, and kills whichever hands its backend the deadly message.
func testCrashes(t *testing.T, restart bool, workers ...string) {
	const deadly = "deadly"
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
		// The healthy ones take long enough to be in hand when their node goes down.
		select {
		case <-time.After(300 * time.Millisecond):
			delivered.add(body)
		case <-r.Context().Done():
		}
	})

	for i := range 41 {
		body := deadly
		if i != 20 {
			body = fmt.Sprint("healthy ", i)
			healthy.add(body)
		}
		_, err := post(front.URL("/send"), body, http.StatusAccepted)
		l.must(err)
	}

	var letters []*esbnodev1.DeadLetter
	l.await(func() (err error) {
		running := 0
		for _, id := range workers {
			if n, _ := nodes.Load(id); !n.(*rig.Node).Exited() {
				running++
			} else if restart {
				start(id)
			}
		}
		if running == 0 && !restart {
			t.Fatal("the message has taken down every worker")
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
		t.Errorf("want only the deadly message, with the code crashed; got %v", letters)
	}
	t.Logf("it took down %d processes", kills.of(deadly))
}
