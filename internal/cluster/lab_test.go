package cluster_test

import (
	"context"
	"log/slog"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/goleak"

	"github.com/esbnode/esbnode/internal/cluster"
	"github.com/esbnode/esbnode/internal/kafka/kafkatest"
	"github.com/esbnode/esbnode/pkg/routing"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// lab is one cluster on a test broker.
type lab struct {
	t       *testing.T
	ctx     context.Context
	brokers []string
	name    string
}

func newLab(t *testing.T) *lab {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	return &lab{t: t, ctx: ctx, brokers: kafkatest.Brokers(t), name: kafkatest.Cluster(t)}
}

func (l *lab) must(err error) {
	l.t.Helper()
	if err != nil {
		l.t.Fatal(err)
	}
}

func receive[T any](l *lab, ch <-chan T) (v T) {
	l.t.Helper()
	select {
	case v = <-ch:
	case <-l.ctx.Done():
		l.t.Fatal("nothing came")
	}
	return v
}

// config has frequent alives, and a lease long enough for a busy test machine.
func (l *lab) config(id string) cluster.Config {
	return cluster.Config{
		Kafka:         kafkatest.Dial(l.t, l.brokers),
		Cluster:       l.name,
		NodeID:        id,
		Address:       id + ":9090",
		Labels:        map[string]string{"node": id},
		AliveInterval: 150 * time.Millisecond,
		MissedAlives:  9,
		NoticeWait:    50 * time.Millisecond,
		Log:           slog.New(slog.NewTextHandler(l.t.Output(), nil)).With("node", id),
	}
}

type node struct {
	*cluster.Cluster
	lab     *lab
	metrics *prometheus.Registry
	runs    chan *run
}

func (l *lab) join(id string, options ...func(*cluster.Config)) *node {
	l.t.Helper()
	n := &node{lab: l, metrics: prometheus.NewPedanticRegistry(), runs: make(chan *run, 16)}
	cfg := l.config(id)
	cfg.Metrics = n.metrics
	for _, option := range options {
		option(&cfg)
	}
	var err error
	n.Cluster, err = cluster.Join(l.ctx, cfg)
	l.must(err)
	l.t.Cleanup(n.Abort)
	return n
}

func (n *node) host(services ...string) {
	n.lab.t.Helper()
	n.SetServices(services)
	n.lab.must(n.Announced(n.lab.ctx))
}

func (n *node) await(ok func(*routing.Table) bool) {
	n.lab.t.Helper()
	for changed := n.Changed(); !ok(n.Table()); changed = n.Changed() {
		receive(n.lab, changed)
	}
}

// wantMetric checks the sum of a metric's series.
func (n *node) wantMetric(name string, want float64) {
	n.lab.t.Helper()
	families, err := n.metrics.Gather()
	n.lab.must(err)
	for _, family := range families {
		if family.GetName() != name {
			continue
		}
		got := 0.0
		for _, m := range family.GetMetric() {
			got += m.GetCounter().GetValue() + m.GetGauge().GetValue()
		}
		if got != want {
			n.lab.t.Errorf("%s is %v, want %v", name, got, want)
		}
		return
	}
	n.lab.t.Errorf("there is no %s", name)
}

// run is one call of a Work's Run, which returns only when the test lets it.
type run struct {
	ctx    context.Context
	lost   <-chan struct{}
	finish func()
}

func (r *run) isLost() bool {
	select {
	case <-r.lost:
		return true
	default:
		return false
	}
}

// setQueues lists a queue for each of homes. Their Runs appear on n.runs.
func (n *node) setQueues(homes ...string) {
	var work []cluster.Work
	for _, home := range homes {
		work = append(work, cluster.Work{Resource: "queue/" + home, Home: home, Run: n.run})
	}
	n.SetWork(work)
}

func (n *node) run(ctx context.Context, lost <-chan struct{}) {
	finished := make(chan struct{})
	n.runs <- &run{ctx, lost, sync.OnceFunc(func() { close(finished) })}
	select {
	case <-finished:
	case <-n.lab.ctx.Done():
	}
}
