package routing

import (
	"cmp"
	"slices"
)

// bids holds every claim that has not been released. The earliest in the log owns the
// resource. That rule needs no history: a newcomer reaches the same verdict as everyone
// else once each member has told it the offsets of its own claims.
type bids struct {
	byResource map[string][]bid // earliest first
	byNode     map[string]map[string]int64
	changed    bool
}

type bid struct {
	node   string
	offset int64
}

func (b *bids) owner(resource string) string {
	if queue := b.byResource[resource]; len(queue) > 0 {
		return queue[0].node
	}
	return ""
}

func (b *bids) add(resource, node string, offset int64) {
	b.remove(resource, node)
	queue := append(b.byResource[resource], bid{node, offset})
	slices.SortFunc(queue, func(x, y bid) int { return cmp.Compare(x.offset, y.offset) })
	b.byResource[resource], b.changed = queue, true
	if b.byNode[node] == nil {
		b.byNode[node] = map[string]int64{}
	}
	b.byNode[node][resource] = offset
}

func (b *bids) remove(resource, node string) {
	queue := b.byResource[resource]
	i := slices.IndexFunc(queue, func(x bid) bool { return x.node == node })
	switch {
	case i < 0:
		return
	case len(queue) == 1:
		delete(b.byResource, resource)
	default:
		b.byResource[resource] = slices.Delete(queue, i, i+1)
	}
	if delete(b.byNode[node], resource); len(b.byNode[node]) == 0 {
		delete(b.byNode, node)
	}
	b.changed = true
}

// replace makes claims the whole of what node has claimed.
func (b *bids) replace(node string, claims map[string]int64) {
	for resource := range b.byNode[node] {
		b.remove(resource, node)
	}
	for resource, offset := range claims {
		b.add(resource, node, offset)
	}
}

// publish returns the owners for a table.
func (b *bids) publish() map[string]string {
	owners := make(map[string]string, len(b.byResource))
	for resource, queue := range b.byResource {
		owners[resource] = queue[0].node
	}
	b.changed = false
	return owners
}
