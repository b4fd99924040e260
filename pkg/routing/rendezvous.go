package routing

import (
	"cmp"
	"slices"
)

// Rank returns nodes in key's order of preference. Adding or removing a node leaves the
// others' order as it was. The order is the same in every version and on every platform.
func Rank(key string, nodes []string) []string {
	seed := fnv(fnvBasis, key)
	ranked := slices.Clone(nodes)
	slices.SortFunc(ranked, func(a, b string) int {
		return cmp.Or(cmp.Compare(weight(seed, b), weight(seed, a)), cmp.Compare(a, b))
	})
	return ranked
}

// Pick returns the first node of [Rank] without allocating, or "" if there is none.
func Pick(key string, nodes []string) string {
	seed := fnv(fnvBasis, key)
	var best string
	var most uint64
	for i, node := range nodes {
		if w := weight(seed, node); i == 0 || w > most || w == most && node < best {
			best, most = node, w
		}
	}
	return best
}

const (
	fnvBasis = 14695981039346656037
	fnvPrime = 1099511628211
)

// fnv continues a 64-bit FNV-1a hash. Unlike hash/fnv, it resumes from a plain number.
func fnv(h uint64, s string) uint64 {
	for i := range len(s) {
		h = (h ^ uint64(s[i])) * fnvPrime
	}
	return h
}

// weight hashes the key, a zero byte and the node. SplitMix64's finalizer follows, since
// FNV alone orders similar names alike for most keys.
func weight(seed uint64, node string) uint64 {
	h := fnv(seed*fnvPrime, node)
	h = (h ^ h>>30) * 0xbf58476d1ce4e5b9
	h = (h ^ h>>27) * 0x94d049bb133111eb
	return h ^ h>>31
}
