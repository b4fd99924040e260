// Package shared lets a component's units use one resource, which thereby also outlives an update.
package shared

import "sync"

// Map keeps one value for each key, for as long as it has users. The zero value is ready.
type Map[K comparable, V any] struct {
	mu      sync.Mutex
	entries map[K]*entry[V]
}

type entry[V any] struct {
	value V
	users int
}

// Acquire creates the key's value unless it has one, and discards it after the last release. A release may be repeated.
func (m *Map[K, V]) Acquire(key K, create func() (V, error), discard func(V)) (value V, release func(), err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	e := m.entries[key]
	if e == nil {
		if value, err = create(); err != nil {
			return value, nil, err
		}
		if m.entries == nil {
			m.entries = map[K]*entry[V]{}
		}
		e = &entry[V]{value: value}
		m.entries[key] = e
	}
	e.users++
	return e.value, sync.OnceFunc(func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		if e.users--; e.users == 0 {
			delete(m.entries, key)
			discard(e.value)
		}
	}), nil
}
