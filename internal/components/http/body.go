package httpbinding

import (
	"errors"
	"io"
	"sync/atomic"
)

// The first buffer for a body whose length is declared, and for one whose length is not.
const (
	firstDeclaredBytes   = 16 << 10
	firstUndeclaredBytes = 2 << 10
)

var (
	errTooLarge = errors.New("the body is past the limit")
	errNoRoom   = errors.New("there is no room for the body")
)

// budget bounds the bytes that many requests hold together.
type budget struct {
	limit int64
	held  atomic.Int64
}

// share is one request's part of a budget. A nil share has no bound.
type share struct {
	budget *budget
	held   int64
}

// growTo lets a lone request through whatever its size, so that a message limit
// above the budget still works.
func (s *share) growTo(size int) bool {
	if s == nil {
		return true
	}
	more := int64(size) - s.held
	s.held += more
	total := s.budget.held.Add(more)
	return total <= s.budget.limit || total == s.held
}

func (s *share) release() {
	s.budget.held.Add(-s.held)
	s.held = 0
}

// readBody reads a body of the declared length, or of any if that is negative.
// The buffer grows with the bytes that arrive, not with those that are promised.
func readBody(r io.Reader, declared int64, limit int, room *share) ([]byte, error) {
	if declared > int64(limit) {
		return nil, errTooLarge
	}
	next, most := firstDeclaredBytes, int(declared)
	if declared < 0 {
		next, most = firstUndeclaredBytes, limit+1
	}
	var body []byte
	for len(body) < most {
		if len(body) == cap(body) {
			size := min(next, most)
			if !room.growTo(size) {
				return nil, errNoRoom
			}
			body, next = append(make([]byte, 0, size), body...), 2*size
		}
		n, err := r.Read(body[len(body):cap(body)])
		body = body[:len(body)+n]
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
	}
	if len(body) > limit {
		return nil, errTooLarge
	}
	return body, nil
}
