package broker

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"sync"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// maxRequestBytes is Apache Kafka's default limit too.
const maxRequestBytes = 100 << 20

// listener gives kfake the advertised address as its own, since that is what kfake tells clients.
type listener struct {
	net.Listener
	advertised address
	responses  sync.RWMutex // while locked, no client gets a response
}

type address string

func (address) Network() string  { return "tcp" }
func (a address) String() string { return string(a) }

func listen(addr, advertise string) (*listener, error) {
	if _, _, err := net.SplitHostPort(addr); err != nil {
		return nil, fmt.Errorf("the embedded broker's address %q is not of the form HOST:PORT", addr)
	}
	l, err := net.Listen("tcp", addr)
	if err != nil {
		return nil, fmt.Errorf("the embedded broker cannot listen on %s: %w", addr, err)
	}
	advertised, err := advertisedAddress(l.Addr().(*net.TCPAddr), advertise)
	if err != nil {
		_ = l.Close()
		return nil, err
	}
	return &listener{Listener: l, advertised: address(advertised)}, nil
}

func advertisedAddress(bound *net.TCPAddr, advertise string) (string, error) {
	port := strconv.Itoa(bound.Port)
	switch {
	case advertise == "" && bound.IP.IsUnspecified():
		return net.JoinHostPort("127.0.0.1", port), nil
	case advertise == "":
		return bound.String(), nil
	case !strings.Contains(advertise, ":") || net.ParseIP(advertise) != nil:
		return net.JoinHostPort(advertise, port), nil
	}
	host, port, err := net.SplitHostPort(advertise)
	if number, _ := strconv.ParseUint(port, 10, 64); err != nil || host == "" || number == 0 || number > 65535 {
		return "", fmt.Errorf("the embedded broker's advertised address %q is not of the form HOST or HOST:PORT", advertise)
	}
	return advertise, nil
}

func (l *listener) Addr() net.Addr { return l.advertised }

func (l *listener) Accept() (net.Conn, error) {
	c, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &guardedConn{Conn: c, reader: bufio.NewReader(c), responses: &l.responses}, nil
}

var errNotKafka = errors.New("not a Kafka request")

// guardedConn hangs up on what is not a Kafka request, such as a browser's. kfake would allocate whatever
// size the first bytes spell, and panic on a request type that it does not know.
type guardedConn struct {
	net.Conn
	reader    *bufio.Reader
	left      int // of the current request
	responses *sync.RWMutex
}

func (c *guardedConn) Read(b []byte) (int, error) {
	if c.left == 0 {
		head, err := c.reader.Peek(6)
		if err != nil {
			return 0, err
		}
		size, key := binary.BigEndian.Uint32(head), int16(binary.BigEndian.Uint16(head[4:]))
		if size < 2 || size > maxRequestBytes || kmsg.RequestForKey(key) == nil {
			return 0, errNotKafka
		}
		c.left = 4 + int(size)
	}
	n, err := c.reader.Read(b[:min(len(b), c.left)])
	c.left -= n
	return n, err
}

func (c *guardedConn) Write(b []byte) (int, error) {
	c.responses.RLock()
	c.responses.RUnlock() //nolint:staticcheck // only waits: a slow reader must not hold the lock
	return c.Conn.Write(b)
}
