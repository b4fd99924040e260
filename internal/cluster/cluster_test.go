package cluster_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/esbnode/esbnode/internal/cluster"
	"github.com/esbnode/esbnode/pkg/routing"
)

func TestLateNodeKnowsEveryRouteWhenJoinReturns(t *testing.T) {
	l := newLab(t)
	a, b := l.join("a"), l.join("b")
	a.host("default/stock", "default/orders")
	b.host("default/stock")

	table := l.join("c").Table()
	if got := table.Providers("default/stock"); !slices.Equal(got, []string{"a", "b"}) {
		t.Errorf("stock is on %v", got)
	}
	if got := table.Providers("default/orders"); !slices.Equal(got, []string{"a"}) {
		t.Errorf("orders is on %v", got)
	}
	m, _ := table.Member("b")
	if m.Incarnation != b.Incarnation() || m.Address != "b:9090" || m.Labels["node"] != "b" {
		t.Errorf("b is %+v", m)
	}
}

func TestAwaitCatchesUpWithTheSender(t *testing.T) {
	l := newLab(t)
	a, b := l.join("a"), l.join("b")
	for i := range 20 {
		service, changed := fmt.Sprint("default/s", i), b.Changed()
		a.host(service)
		l.must(b.Await(l.ctx, a.Offset()))
		if len(b.Table().Providers(service)) != 1 {
			t.Fatalf("b lacks %s at offset %d", service, b.Offset())
		}
		receive(l, changed)
	}
}

func TestAwaitEndsAtTheEndOfTheTopic(t *testing.T) {
	l := newLab(t)
	l.must(l.join("a").Await(l.ctx, 1<<40))
}

func TestCrashedNodesWorkIsAdoptedAndHandedBack(t *testing.T) {
	l := newLab(t)
	a, b := l.join("a"), l.join("b")
	a.host("default/stock")
	a.setQueues("a")
	first := receive(l, a.runs)
	b.setQueues("a")

	a.Abort()
	receive(l, first.lost)
	adopted := receive(l, b.runs)
	if got := b.Table().Providers("default/stock"); len(got) != 0 {
		t.Errorf("stock is still on %v", got)
	}
	b.wantMetric("esbnode_failure_notices_total", 1)
	b.wantMetric("esbnode_nodes_failed_total", 1)

	a = l.join("a")
	a.setQueues("a")
	receive(l, adopted.ctx.Done())
	l.must(a.Await(l.ctx, b.Offset()))
	if owner, _ := a.Table().Owner("queue/a"); owner != "b" || adopted.isLost() {
		t.Fatalf("while b finishes: the owner is %q, and lost is %v", owner, adopted.isLost())
	}
	adopted.finish()
	receive(l, a.runs)
}

func TestRunThatReturnsIsTriedAgain(t *testing.T) {
	l := newLab(t)
	a := l.join("a")
	a.setQueues("a")
	receive(l, a.runs).finish()
	receive(l, a.runs)
}

func TestLeaving(t *testing.T) {
	l := newLab(t)
	quiescing, flushed := make(chan string, 1), make(chan struct{})
	a := l.join("a")
	b := l.join("b", func(cfg *cluster.Config) {
		cfg.Quiesce = func(ctx context.Context, node string) {
			quiescing <- node
			select {
			case <-flushed:
			case <-ctx.Done():
			}
		}
	})
	a.host("default/stock")
	a.setQueues("a")
	b.setQueues("a")
	own := receive(l, a.runs)

	left := make(chan error, 1)
	go func() { left <- a.Leave(l.ctx) }()
	if node := receive(l, quiescing); node != "a" || len(b.Table().Providers("default/stock")) != 0 {
		t.Fatalf("quiescing %q while stock is on %v", node, b.Table().Providers("default/stock"))
	}
	b.host("default/marker") // a round trip, in which a confirmation would have arrived
	l.must(a.Await(l.ctx, b.Offset()))
	if len(left) > 0 {
		t.Fatal("Leave returned before b had flushed")
	}
	close(flushed)
	l.must(receive(l, left))
	if own.ctx.Err() != nil {
		t.Fatal("Leave stopped the work")
	}

	context.AfterFunc(own.ctx, own.finish)
	l.must(a.StopWork(l.ctx))
	if owner, ok := a.Table().Owner("queue/a"); ok || own.isLost() {
		t.Fatalf("after StopWork: the owner is %q, and lost is %v", owner, own.isLost())
	}
	a.Close(l.ctx)
	receive(l, b.runs)
	b.wantMetric("esbnode_nodes_failed_total", 0)
}

func TestAllLeaveAtOnce(t *testing.T) {
	l := newLab(t)
	nodes := []*node{l.join("a"), l.join("b"), l.join("c")}
	done := make(chan error)
	for _, n := range nodes {
		go func() {
			err := n.Leave(l.ctx)
			n.Close(l.ctx)
			done <- err
		}()
	}
	for range nodes {
		l.must(receive(l, done))
	}
}

func TestLaterProcessTakesTheID(t *testing.T) {
	l := newLab(t)
	old, b := l.join("a"), l.join("b")
	old.setQueues("a")
	run := receive(l, old.runs)

	later := l.join("a")
	if err := receive(l, old.Fatal()); !errors.Is(err, cluster.ErrSuperseded) {
		t.Errorf("Fatal gave %v", err)
	}
	if !run.isLost() || old.Fresh() {
		t.Error("the old process may still act")
	}
	b.await(func(table *routing.Table) bool {
		m, _ := table.Member("a")
		return m.Incarnation == later.Incarnation()
	})
}

func TestOverlongServiceListIsRefused(t *testing.T) {
	l := newLab(t)
	a := l.join("a")
	services := make([]string, 40_000)
	for i := range services {
		services[i] = fmt.Sprintf("default/svc-%08d", i)
	}
	a.host(services[:35_000]...)
	a.SetServices(services)
	if err := a.Announced(l.ctx); err == nil || !strings.Contains(err.Error(), "the limit is") {
		t.Errorf("Announced gave %v", err)
	}
	l.join("b").wantMetric("esbnode_routes", 35_000)
}

func TestJoinRefusesBadSettings(t *testing.T) {
	l := newLab(t)
	for want, spoil := range map[string]func(*cluster.Config){
		"missed alives is 2":    func(cfg *cluster.Config) { cfg.MissedAlives = 2 },
		"alive interval is -1s": func(cfg *cluster.Config) { cfg.AliveInterval = -time.Second },
		"UTF-8":                 func(cfg *cluster.Config) { cfg.Labels["zone"] = "\xff" },
	} {
		cfg := l.config("a")
		spoil(&cfg)
		if _, err := cluster.Join(l.ctx, cfg); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
