//go:build kubernetes

package kubernetes

import (
	"bufio"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/esbnode/esbnode/pkg/client"
	esbnodev1 "github.com/esbnode/esbnode/proto/esbnode/v1"
)

const (
	victim    = nodes + "-2"
	container = `.status.containerStatuses[?(@.name=="esbnode")]`

	failedTotal     = "esbnode_nodes_failed_total"
	terminatedTotal = "esbnode_nodes_terminated_total"
)

// TestCrash shows that it is Kubernetes' report that has the peers drop a crashed container's routes, and logs how soon.
func TestCrash(t *testing.T) {
	r := install(t, "--set", "minReadySeconds=0,extraArgs={--missed-alives=30}") // silence takes 15 s to show
	r.awaitNodes(3)
	r.deploy(example + "restock.yaml")
	peers := []*peer{r.dial(pod(0)), r.dial(pod(1))}

	// The kubelet restarts a container at once after its first crash, so the successor's join might be what drops the routes.
	r.crash()
	r.awaitSuccessor(1, peers)

	// After the second it waits 10 s.
	var (
		before []map[string]int
		drops  []<-chan time.Time
	)
	for _, p := range peers {
		before, drops = append(before, r.counters(p.name)), append(drops, p.watchForDrop(r))
	}
	reported := r.crash()
	for i, p := range peers {
		took := receive(r, drops[i], p.name+" to drop the routes").Sub(reported)
		t.Logf("%s dropped the routes %v after the report", p.name, took.Round(time.Millisecond))
	}
	t.Parallel() // only now, so that the other tests' starting pods take no CPU from the measurement
	r.awaitSuccessor(2, peers)
	for i, p := range peers {
		after := r.counters(p.name)
		for _, name := range []string{terminatedTotal, failedTotal} {
			if after[name] != before[i][name]+1 {
				t.Errorf("%s: one crash took %s from %d to %d", p.name, name, before[i][name], after[name])
			}
		}
	}
}

// crash ends the victim's container, and returns when a watch on the API server showed that.
func (r *release) crash() time.Time {
	r.Helper()
	id := r.kubectl("get", "pod", victim, "--output", "jsonpath={"+container+".containerID}")
	ended := r.follow("get", "pod", victim, "--watch", "--output", "jsonpath={"+container+`..terminated.containerID}{"\n"}`)
	ended.Scan() // the present state, so the watch has begun
	reported := make(chan time.Time, 1)
	go func() {
		for ended.Scan() {
			if strings.Contains(ended.Text(), id) {
				reported <- time.Now()
				return
			}
		}
	}()
	r.kubectl("debug", victim, "--target", "esbnode", "--profile", "restricted",
		"--image", r.image("driver"), "--image-pull-policy", r.pullPolicy, "--", "/driver", "crash")
	return receive(r, reported, "the report of the crash")
}

func (r *release) awaitRestart(restarts int) {
	r.Helper()
	r.await(func() error {
		got := r.kubectl("get", "pod", victim, "--output",
			"jsonpath={"+container+"['restartCount','ready']} {"+container+".lastState.terminated.exitCode}")
		if want := fmt.Sprint(restarts, " true 2"); got != want {
			return fmt.Errorf("the restarts, readiness and last exit code are %q, and should be %q", got, want)
		}
		return nil
	})
}

// awaitSuccessor fails if the peers take the predecessor's end, which stays in the pod's status, for the successor's.
func (r *release) awaitSuccessor(restarts int, peers []*peer) {
	r.Helper()
	r.awaitRestart(restarts)
	r.kubectl("annotate", "pod", victim, "--overwrite", fmt.Sprint("restarts=", restarts)) // shows the peers that status once more
	for _, p := range peers {
		r.await(func() error {
			routed, err := p.routesToVictim(r.Context())
			if err == nil && !routed {
				return fmt.Errorf("%s has no route to the successor", p.name)
			}
			return err
		})
	}
	if rejoins := r.counters(victim)["esbnode_rejoins_total"]; rejoins > 0 {
		r.Errorf("the successor was declared failed, and joined again %d times", rejoins)
	}
}

func (r *release) counters(pod string) map[string]int {
	r.Helper()
	page, counters := r.kubectl("get", "--raw", r.proxy("pods/"+pod+":9464", "/metrics")), map[string]int{}
	for _, name := range []string{failedTotal, terminatedTotal, "esbnode_rejoins_total"} {
		_, rest, _ := strings.Cut(page, "\n"+name+" ")
		value, _, _ := strings.Cut(rest, "\n")
		count, err := strconv.Atoi(value)
		if err != nil {
			r.Fatalf("%s has no counter %s: %v", pod, name, err)
		}
		counters[name] = count
	}
	return counters
}

// peer is a node whose route table the test reads, so that one clock times both the report and the drop.
type peer struct {
	name  string
	admin esbnodev1.AdminClient
}

func (r *release) dial(pod string) *peer {
	r.Helper()
	forwarding := r.follow("port-forward", pod, "--address", "127.0.0.1", ":9090")
	forwarding.Scan()
	var address string
	if _, err := fmt.Sscanf(forwarding.Text(), "Forwarding from %s", &address); err != nil {
		r.Fatalf("kubectl port-forward said %q: %v", forwarding.Text(), err)
	}
	c, err := client.Dial(address, client.WithToken(r.tokens()[0]))
	if err != nil {
		r.Fatal(err)
	}
	r.Cleanup(func() { _ = c.Close() })
	return &peer{pod, c.Admin()}
}

func (p *peer) routesToVictim(ctx context.Context) (bool, error) {
	table, err := p.admin.ListRoutes(ctx, &esbnodev1.ListRoutesRequest{})
	return slices.ContainsFunc(table.GetRoutes(), func(route *esbnodev1.Route) bool { return route.Node == victim }), err
}

// watchForDrop delivers the time of the first answer without a route to the victim, which is never before the drop.
func (p *peer) watchForDrop(r *release) <-chan time.Time {
	dropped, ctx := make(chan time.Time, 1), r.Context()
	go func() {
		for ; ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
			if routed, err := p.routesToVictim(ctx); err == nil && !routed {
				dropped <- time.Now()
				return
			}
		}
	}()
	return dropped
}

// follow gives the lines of a kubectl that runs until the test ends.
func (r *release) follow(args ...string) *bufio.Scanner {
	r.Helper()
	cmd := r.command(r.Context(), "kubectl", args...)
	cmd.Stderr = r.Output()
	output, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		r.Fatal(err)
	}
	r.Cleanup(func() { _ = cmd.Wait() })
	return bufio.NewScanner(output)
}

func receive(r *release, moment <-chan time.Time, what string) time.Time {
	r.Helper()
	select {
	case at := <-moment:
		return at
	case <-time.After(patience / 2):
		r.Fatalf("gave up waiting for %s", what)
		return time.Time{}
	}
}
