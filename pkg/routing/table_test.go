package routing_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"

	"github.com/esbnode/esbnode/pkg/routing"
)

// feed gives one machine the events of peers that exist only in its log.
type feed struct {
	*routing.Machine
	offset int64
	seqs   map[int]uint64
}

func newFeed(t testing.TB) *feed {
	m, err := routing.New(routing.Config{ID: nodeID(0), Rand: rand.New(rand.NewPCG(1, 2))}, 0, 0)
	if err != nil {
		t.Fatal(err)
	}
	return &feed{Machine: m, seqs: map[int]uint64{}}
}

func nodeID(i int) string { return fmt.Sprintf("esbnode-%03d", i) }

func (f *feed) from(node int, e routing.Event) *routing.Table {
	f.seqs[node]++
	e.Node, e.Incarnation, e.Seq = nodeID(node), uint64(node), f.seqs[node]
	f.Apply(0, f.offset, e)
	f.offset++
	return f.Tick(0).Table
}

// loadedFeed has 100 nodes, the machine's own among them, and 100 assemblies of 2 to 100
// services with 20-byte names. Every name is a fresh string, as if decoded from a record.
func loadedFeed(t testing.TB, hosts func(node, assembly int) bool) *feed {
	f := newFeed(t)
	for node := range 100 {
		var services []string
		for assembly := range 100 {
			for i := 0; hosts(node, assembly) && i < 2+(assembly*98+49)/99; i++ {
				services = append(services, fmt.Sprintf("default/a%03d-svc-%03d", assembly, i))
			}
		}
		if node == 0 {
			f.SetServices(services)
			for range 2 { // its join, then its endpoints
				for _, e := range f.Outbox(0) {
					f.Apply(0, f.offset, e)
					f.offset++
				}
			}
			continue
		}
		labels := map[string]string{"node": nodeID(node)}
		f.from(node, routing.Event{Kind: routing.KindJoin, Address: nodeID(node) + ".esbnode:9090", Labels: labels})
		f.from(node, routing.Event{Kind: routing.KindEndpointsUp, Names: services})
	}
	return f
}

func everywhere(int, int) bool { return true }

// BenchmarkTableSize reports the heap that a machine and its table retain.
func BenchmarkTableSize(b *testing.B) {
	const limit = 700_000
	heap := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc)
	}
	for _, placement := range []struct {
		name  string
		hosts func(node, assembly int) bool
	}{
		{"each-on-one-node", func(node, assembly int) bool { return node == assembly }},
		{"each-on-all-nodes", everywhere},
		{"each-on-all-but-one", func(node, assembly int) bool { return node != assembly }},
	} {
		b.Run(placement.name, func(b *testing.B) {
			var size float64
			var services int
			for b.Loop() {
				before := heap()
				m := loadedFeed(b, placement.hosts).Machine
				size = heap() - before
				services = len(maps.Collect(m.Tick(0).Table.Endpoints()))
			}
			b.ReportMetric(size, "bytes")
			b.ReportMetric(float64(services), "services")
			if size > limit {
				b.Errorf("the table takes %.0f bytes, and the limit is %d", size, limit)
			}
		})
	}
}

func BenchmarkProviders(b *testing.B) {
	table := loadedFeed(b, everywhere).Tick(0).Table
	b.ReportAllocs()
	for b.Loop() {
		table.Providers("default/a050-svc-025")
	}
}

func BenchmarkEndpointChange(b *testing.B) {
	f := loadedFeed(b, everywhere)
	b.ReportAllocs()
	for b.Loop() {
		f.from(1, routing.Event{Kind: routing.KindEndpointsDown, Names: []string{"default/a050-svc-025"}})
		f.from(1, routing.Event{Kind: routing.KindEndpointsUp, Names: []string{"default/a050-svc-025"}})
	}
}

func TestLookupsAndAlivesDoNotAllocate(t *testing.T) {
	f := newFeed(t)
	f.from(1, routing.Event{Kind: routing.KindJoin})
	table := f.from(1, routing.Event{Kind: routing.KindEndpointsUp, Names: []string{"stock"}})
	alive := routing.Event{Kind: routing.KindAlive, Node: nodeID(1), Incarnation: 1, Seq: 2}
	allocations := testing.AllocsPerRun(100, func() {
		table.Owner("queue")
		if _, ok := table.Member(routing.Pick("key", table.Providers("stock"))); !ok {
			t.Error("stock has no provider")
		}
		alive.Seq++
		f.offset++
		f.Apply(0, f.offset, alive)
		f.Tick(0)
	})
	if allocations > 0 {
		t.Errorf("%v allocations", allocations)
	}
}

func TestTablesMatchAPlainMapAndNeverChange(t *testing.T) {
	random, f := rand.New(rand.NewPCG(3, 4)), newFeed(t)
	for node := 1; node <= 5; node++ {
		f.from(node, routing.Event{Kind: routing.KindJoin})
	}
	model, wants := map[string][]string{}, map[*routing.Table]map[string][]string{}
	for range 300 {
		node, e := 1+random.IntN(5), routing.Event{Kind: routing.KindEndpointsDown}
		if random.IntN(2) == 0 {
			e.Kind = routing.KindEndpointsUp
		}
		for range random.IntN(60) {
			service := fmt.Sprint("s", random.IntN(600))
			e.Names = append(e.Names, service)
			nodes := slices.DeleteFunc(slices.Clone(model[service]), func(id string) bool { return id == nodeID(node) })
			if e.Kind == routing.KindEndpointsUp {
				nodes = append(nodes, nodeID(node))
			}
			slices.Sort(nodes)
			if model[service] = nodes; len(nodes) == 0 {
				delete(model, service)
			}
		}
		wants[f.from(node, e)] = maps.Clone(model)
	}
	for table, want := range wants {
		if got := maps.Collect(table.Endpoints()); !maps.EqualFunc(got, want, slices.Equal) {
			t.Fatalf("got %v, want %v", got, want)
		}
		for service, nodes := range want {
			if got := table.Providers(service); !slices.Equal(got, nodes) {
				t.Fatalf("%s is on %v, want %v", service, got, nodes)
			}
		}
	}
}

// Nodes of different versions must agree on this order.
func TestRankIsFixed(t *testing.T) {
	nodes := []string{"a", "b", "c", "esbnode-0", "esbnode-1"}
	for key, want := range map[string][]string{
		"":              {"esbnode-1", "c", "esbnode-0", "a", "b"},
		"default/stock": {"b", "esbnode-0", "c", "esbnode-1", "a"},
		"order-42":      {"a", "b", "esbnode-0", "c", "esbnode-1"},
	} {
		if got := routing.Rank(key, nodes); !slices.Equal(got, want) {
			t.Errorf("Rank(%q) = %v, want %v", key, got, want)
		}
	}
}

func TestPickIsRanksFirstAndSpreadsKeysEvenly(t *testing.T) {
	nodes, share := []string{nodeID(0), nodeID(1), nodeID(2), nodeID(3)}, map[string]int{}
	for i := range 10_000 {
		key := fmt.Sprint("order-", i)
		picked := routing.Pick(key, nodes)
		if ranked := routing.Rank(key, nodes); picked != ranked[0] {
			t.Fatalf("%s: picked %s of %v", key, picked, ranked)
		}
		share[picked]++
	}
	for _, node := range nodes {
		if share[node] < 2300 || share[node] > 2700 {
			t.Errorf("the shares are %v", share)
		}
	}
	if picked := routing.Pick("key", nil); picked != "" {
		t.Errorf("picked %q of none", picked)
	}
}
