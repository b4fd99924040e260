package grpcbinding

import (
	"context"
	"slices"
	"strings"
	"sync"

	"google.golang.org/protobuf/reflect/protoreflect"
)

// mount is an inbound from one start to the next stop.
type mount struct {
	*inbound
	exchanges sync.WaitGroup
}

// mounts are the started inbounds.
type mounts struct {
	mu sync.RWMutex
	// started has them by proto service, newest first.
	started map[protoreflect.FullName][]*mount
}

func (ms *mounts) add(m *mount) {
	ms.mu.Lock()
	defer ms.mu.Unlock()
	if ms.started == nil {
		ms.started = map[protoreflect.FullName][]*mount{}
	}
	ms.started[m.chosen.service] = slices.Insert(ms.started[m.chosen.service], 0, m)
}

// remove returns once the mount's exchanges have ended. Its streams go on.
func (ms *mounts) remove(ctx context.Context, m *mount) error {
	ms.mu.Lock()
	service := m.chosen.service
	if ms.started[service] = slices.DeleteFunc(ms.started[service], func(other *mount) bool { return other == m }); len(ms.started[service]) == 0 {
		delete(ms.started, service)
	}
	ms.mu.Unlock()

	idle := make(chan struct{})
	go func() {
		m.exchanges.Wait()
		close(idle)
	}()
	select {
	case <-idle:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// find returns the mount that serves "/service/method", or nil.
func (ms *mounts) find(fullMethod string) (*mount, protoreflect.MethodDescriptor) {
	ms.mu.RLock()
	defer ms.mu.RUnlock()
	return ms.match(fullMethod)
}

// enter is find for an exchange, which is to be marked as done.
func (ms *mounts) enter(fullMethod string) (*mount, protoreflect.MethodDescriptor) {
	ms.mu.RLock()
	defer ms.mu.RUnlock()
	m, method := ms.match(fullMethod)
	if m != nil {
		m.exchanges.Add(1)
	}
	return m, method
}

// match prefers an inbound of the one method to one of the whole service.
func (ms *mounts) match(fullMethod string) (*mount, protoreflect.MethodDescriptor) {
	service, name, _ := strings.Cut(strings.TrimPrefix(fullMethod, "/"), "/")
	for _, chosen := range [...]protoreflect.Name{protoreflect.Name(name), ""} {
		for _, m := range ms.started[protoreflect.FullName(service)] {
			if method := m.schema.service.Methods().ByName(protoreflect.Name(name)); method != nil && m.chosen.method == chosen {
				return m, method
			}
		}
	}
	return nil, nil
}
