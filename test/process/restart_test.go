//go:build realkafka

package process_test

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/esbnode/esbnode/test/rig"
)

func TestARollingRestartUnderASlowHandler(t *testing.T) {
	// The handler outlasts the drain delay, so each node stops with calls and sends in hand.
	const handling = 3 * time.Second
	l := newLab(t)
	flags := map[string][]string{"a": nil, "b": {"--label", "zone=back"}, "c": {"--label", "zone=back"}}
	nodes := map[string]*rig.Node{}
	var balancer rig.Balancer
	start := func(id string) {
		nodes[id] = l.start(id, flags[id]...)
		balancer.Add(nodes[id])
	}
	for id := range flags {
		start(id)
	}
	var handled, acknowledged, answered tally
	l.apply(nodes["a"], `
  inbounds:
    - {http: {path: /call}, to: slow}
    - {http: {path: /send}, to: slow, pattern: in-only}
  services:
    - {name: slow, placement: {labels: {zone: back}}, http: {url: BACKEND}}
`, func(w http.ResponseWriter, r *http.Request) {
		body := bodyOf(r)
		select {
		case <-time.After(handling):
			handled.add(body)
			fmt.Fprint(w, body)
		case <-r.Context().Done():
			t.Errorf("a node hung up on the backend during %q", body)
		}
	})

	request := func(path, body string, status int, successes *tally) {
		n := balancer.Pick()
		if n == nil {
			t.Error("no node is ready")
		} else if reply, err := post(n.URL(path), body, status); err != nil || status == http.StatusOK && reply != body {
			t.Errorf("%s through node %s: got %q, %v", body, n.ID, reply, err)
		} else {
			successes.add(body)
		}
	}
	loading, stopLoad := context.WithCancel(l.ctx)
	var clients sync.WaitGroup
	defer clients.Wait()
	defer stopLoad()
	clients.Go(func() {
		for i, tick := 0, time.Tick(100*time.Millisecond); loading.Err() == nil; i++ {
			clients.Go(func() { request("/call", fmt.Sprint("call ", i), http.StatusOK, &answered) })
			clients.Go(func() { request("/send", fmt.Sprint("send ", i), http.StatusAccepted, &acknowledged) })
			<-tick
		}
	})

	l.await(func() error {
		if answered.size() == 0 || acknowledged.size() == 0 {
			return fmt.Errorf("the load is not under way")
		}
		return nil
	})
	for _, id := range []string{"a", "b", "c"} {
		l.must(nodes[id].Stop(l.ctx))
		start(id)
	}
	stopLoad()
	clients.Wait()

	l.await(func() error { return handled.covers(&acknowledged) })
	l.Close()
	for body, times := range handled.counts {
		if times > 1 {
			t.Errorf("%q was handled %d times", body, times)
		}
	}
	t.Logf("%d calls and %d sends", answered.size(), acknowledged.size())
}
