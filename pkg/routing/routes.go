package routing

import (
	"slices"
	"strings"
)

const bucketCount = 256

// buckets spreads services over short sorted lists, so that a new table copies only the
// lists that changed.
type buckets [bucketCount][]route

type route struct {
	service string
	set     int // index of its nodes in the table's sets
}

// find returns where service is, or would be inserted.
func (bs *buckets) find(service string) (bucket, index int, ok bool) {
	bucket = int(fnv(fnvBasis, service) % bucketCount)
	index, ok = slices.BinarySearchFunc(bs[bucket], service, func(r route, service string) int {
		return strings.Compare(r.service, service)
	})
	return bucket, index, ok
}

// routes is the writable side of a table's services. Services on the same nodes share one
// set, so a member's change of state touches the few sets and none of the services.
type routes struct {
	buckets buckets
	private [bucketCount]bool // copied since the last publish, and so free to change
	sets    []nodeSet
	byKey   map[string]int
	free    []int
	changed bool
}

type nodeSet struct {
	providers
	key      string
	users    int
	filtered bool // live has been worked out
}

// noNodes is the index of the empty set, which no route has.
const noNodes = 0

func newRoutes() routes {
	return routes{sets: make([]nodeSet, 1), byKey: map[string]int{"": noNodes}}
}

// set records whether node hosts each of services.
func (r *routes) set(node string, services []string, hosts bool) {
	moves := map[int]int{}
	for _, service := range services {
		b, i, found := r.buckets.find(service)
		from := noNodes
		if found {
			from = r.buckets[b][i].set
		}
		to, known := moves[from]
		if !known {
			to = r.derive(from, node, hosts)
			moves[from] = to
		}
		if to == from {
			continue
		}
		if !r.private[b] {
			r.buckets[b], r.private[b] = slices.Clone(r.buckets[b]), true
		}
		switch {
		case !found:
			r.buckets[b] = slices.Insert(r.buckets[b], i, route{strings.Clone(service), to})
		case to == noNodes:
			r.buckets[b] = slices.Delete(r.buckets[b], i, i+1)
		default:
			r.buckets[b][i].set = to
		}
		r.sets[from].users--
		r.sets[to].users++
		r.changed = true
	}
	for from := range moves {
		if s := &r.sets[from]; from != noNodes && s.users == 0 {
			delete(r.byKey, s.key)
			*s = nodeSet{}
			r.free = append(r.free, from)
		}
	}
}

// derive returns the set that is from with node, or without it.
func (r *routes) derive(from int, node string, with bool) int {
	nodes := r.sets[from].all
	i, has := slices.BinarySearch(nodes, node)
	switch {
	case has == with:
		return from
	case with:
		nodes = slices.Concat(nodes[:i], []string{node}, nodes[i:])
	default:
		nodes = slices.Concat(nodes[:i], nodes[i+1:])
	}
	key := strings.Join(nodes, "\x00")
	if index, ok := r.byKey[key]; ok {
		return index
	}
	index := len(r.sets)
	if n := len(r.free); n > 0 {
		index, r.free = r.free[n-1], r.free[:n-1]
	} else {
		r.sets = append(r.sets, nodeSet{})
	}
	r.sets[index] = nodeSet{providers: providers{all: slices.Clip(nodes)}, key: key}
	r.byKey[key] = index
	return index
}

// hosted lists node's services. It is a scan, which spares every node a list for each peer.
func (r *routes) hosted(node string) []string {
	has := make([]bool, len(r.sets))
	for i := range r.sets {
		_, has[i] = slices.BinarySearch(r.sets[i].all, node)
	}
	var services []string
	for _, bucket := range &r.buckets {
		for _, route := range bucket {
			if has[route.set] {
				services = append(services, route.service)
			}
		}
	}
	return services
}

// replace makes services the whole of what node hosts, and returns the difference.
func (r *routes) replace(node string, services []string) (up, down []string) {
	missing := make(map[string]bool, len(services))
	for _, service := range services {
		missing[service] = true
	}
	for _, service := range r.hosted(node) {
		if !missing[service] {
			down = append(down, service)
		}
		delete(missing, service)
	}
	for service := range missing {
		up = append(up, service)
	}
	r.set(node, up, true)
	r.set(node, down, false)
	return up, down
}

// publish freezes the routes for a table.
func (r *routes) publish(statesChanged bool, live func(node string) bool) (buckets, []providers) {
	notLive := func(node string) bool { return !live(node) }
	sets := make([]providers, len(r.sets))
	for i := range r.sets {
		s := &r.sets[i]
		if statesChanged || !s.filtered {
			s.live, s.filtered = s.all, true
			if slices.ContainsFunc(s.all, notLive) {
				s.live = slices.Clip(slices.DeleteFunc(slices.Clone(s.all), notLive))
			}
		}
		sets[i] = s.providers
	}
	r.private, r.changed = [bucketCount]bool{}, false
	return r.buckets, sets
}

func (r *routes) hosts(node, service string) bool {
	b, i, found := r.buckets.find(service)
	return found && slices.Contains(r.sets[r.buckets[b][i].set].all, node)
}
