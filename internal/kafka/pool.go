package kafka

import (
	"context"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/segmentio/kafka-go/protocol"
)

const (
	// patience is how long a connection may move no bytes before it counts as hung.
	patience = 5 * time.Second
	// brokerTimeoutMs is how long a broker may work on a request: it answers before patience runs out.
	brokerTimeoutMs = int32((patience - time.Second) / time.Millisecond)

	maxIdleConns = 64 // for each broker
	maxIdleTime  = 4 * time.Minute
)

// socket fails once it stalls. A deadline for the whole request would not suit both a heartbeat and 9 MiB.
type socket struct{ net.Conn }

func (s socket) Read(b []byte) (int, error) {
	_ = s.SetReadDeadline(time.Now().Add(patience))
	n, err := s.Conn.Read(b)
	if err != nil {
		_ = s.Close() // kafka-go reads on after an error, which would wait all over again
	}
	return n, err
}

func (s socket) Write(b []byte) (int, error) {
	_ = s.SetWriteDeadline(time.Now().Add(patience))
	return s.Conn.Write(b)
}

// conn carries one request at a time, on the goroutine of its caller.
type conn struct {
	*protocol.Conn
	addr      string
	abort     func()      // closes the socket, without the farewell of TLS, which can block
	detach    func() bool // from the client's life
	idleSince time.Time
}

func (c *conn) discard() {
	c.detach()
	c.abort()
}

// pool keeps idle connections by broker address.
type pool struct {
	life   context.Context
	dialer dialer

	mu   sync.Mutex
	idle map[string][]*conn // oldest first
}

func newPool(life context.Context, d dialer) *pool {
	return &pool{life: life, dialer: d, idle: map[string][]*conn{}}
}

// get returns a connection, which the caller must pass to roundTrip or put.
func (p *pool) get(ctx context.Context, addr string) (*conn, error) {
	if c := p.takeIdle(addr); c != nil {
		return c, nil
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(p.life, cancel)()
	c, err := p.dialer.dial(ctx, addr)
	if err != nil {
		return nil, err
	}
	c.detach = context.AfterFunc(p.life, c.abort)
	return c, nil
}

func (p *pool) takeIdle(addr string) *conn {
	p.mu.Lock()
	defer p.mu.Unlock()
	idle := p.idle[addr]
	for len(idle) > 0 && time.Since(idle[0].idleSince) > maxIdleTime {
		idle[0].discard()
		idle = idle[1:]
	}
	if len(idle) == 0 {
		p.idle[addr] = idle
		return nil
	}
	p.idle[addr] = idle[:len(idle)-1]
	return idle[len(idle)-1]
}

func (p *pool) put(c *conn) {
	c.idleSince = time.Now()
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.idle[c.addr]) >= maxIdleConns {
		c.discard()
		return
	}
	p.idle[c.addr] = append(p.idle[c.addr], c)
}

func (p *pool) dropIdle(addr string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, c := range p.idle[addr] {
		c.discard()
	}
	delete(p.idle, addr)
}

// roundTrip sends a request and gives the connection back. It returns as soon as ctx ends.
func (p *pool) roundTrip(ctx context.Context, c *conn, request protocol.Message) (protocol.Message, error) {
	stop := context.AfterFunc(ctx, c.abort)
	response, err := c.RoundTrip(request)
	switch cancelled := !stop(); {
	case cancelled:
		c.discard()
	case err != nil:
		c.discard()
		p.dropIdle(c.addr) // they have most likely gone the same way
	default:
		p.put(c)
	}
	if err != nil {
		return nil, fmt.Errorf("broker %s: %w", c.addr, err)
	}
	return response, nil
}

// ask sends one request to the broker at addr.
func ask[Response protocol.Message](ctx context.Context, p *pool, addr string, request protocol.Message) (Response, error) {
	var none Response
	c, err := p.get(ctx, addr)
	if err != nil {
		return none, err
	}
	response, err := p.roundTrip(ctx, c, request)
	if err != nil {
		return none, err
	}
	return response.(Response), nil
}
