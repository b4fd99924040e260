package auth

import "sync"

// Providers lets a binding's units share what they have from identity providers. Keys and
// tokens thereby outlive an update, even while their provider is away. The zero value is ready.
type Providers struct {
	keySets shared[keySource, *keySet]
	clients shared[string, *tokenFetcher]
}

// shared keeps one value for each key, for as long as it has users.
type shared[K comparable, V interface{ close() }] struct {
	mu      sync.Mutex
	entries map[K]*entry[V]
}

type entry[V any] struct {
	value V
	users int
}

func (s *shared[K, V]) acquire(key K, create func() (V, error)) (value V, release func(), err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	e := s.entries[key]
	if e == nil {
		if value, err = create(); err != nil {
			return value, nil, err
		}
		if s.entries == nil {
			s.entries = map[K]*entry[V]{}
		}
		e = &entry[V]{value: value}
		s.entries[key] = e
	}
	e.users++
	return e.value, sync.OnceFunc(func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if e.users--; e.users == 0 {
			delete(s.entries, key)
			e.value.close()
		}
	}), nil
}
