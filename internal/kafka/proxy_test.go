package kafka_test

import (
	"context"
	"encoding/binary"
	"io"
	"net"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/esbnode/esbnode/internal/kafka"
	"github.com/esbnode/esbnode/internal/kafka/kafkatest"
)

// fault handles one request in the proxy's place. It may call forward, and returns the response, or nil to hang up.
type fault func(forward func() []byte) []byte

// proxy stands before every broker of a cluster, embedded or real, and injects faults by request type.
type proxy struct {
	t    *testing.T
	down atomic.Bool // hang up on everything

	mu     sync.Mutex
	fronts map[string]*net.TCPAddr // by the broker's address
	faults map[kmsg.Key]fault
}

// setupProxy returns a client behind a proxy, and one that is not.
func setupProxy(t *testing.T, topic kafka.Topic) (x *proxy, c, direct *kafka.Client, p kafka.Partition) {
	t.Helper()
	brokers := kafkatest.Brokers(t)
	x = &proxy{t: t, fronts: map[string]*net.TCPAddr{}, faults: map[kmsg.Key]fault{}}
	direct = kafkatest.Dial(t, brokers)
	return x, kafkatest.Dial(t, []string{x.front(brokers[0]).String()}), direct, create(t, direct, topic)
}

func (x *proxy) always(key kmsg.Key, f fault) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.faults[key] = f
}

// next applies each fault to one request, in order.
func (x *proxy) next(key kmsg.Key, faults ...fault) {
	var n atomic.Int64
	x.always(key, func(forward func() []byte) []byte {
		if i := int(n.Add(1)) - 1; i < len(faults) {
			return faults[i](forward)
		}
		return forward()
	})
}

func loseResponse(forward func() []byte) []byte {
	forward()
	return nil
}

func loseRequest(func() []byte) []byte { return nil }

// refuse answers a produce with an error code, unseen by the broker.
func refuse(code int16) fault {
	return func(func() []byte) []byte {
		response := kmsg.ProduceResponse{Version: 8, Topics: []kmsg.ProduceResponseTopic{{
			Partitions: []kmsg.ProduceResponseTopicPartition{{ErrorCode: code}},
		}}}
		return response.AppendTo(nil)
	}
}

func (x *proxy) front(broker string) *net.TCPAddr {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.fronts[broker] == nil {
		x.fronts[broker] = serve(x.t, func(client net.Conn) { x.relay(client, broker) })
	}
	return x.fronts[broker]
}

// serve handles connections on a loopback port until the test ends.
func serve(t *testing.T, handle func(net.Conn)) *net.TCPAddr {
	l, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		panic(err)
	}
	context.AfterFunc(t.Context(), func() { _ = l.Close() })
	go func() {
		for {
			c, err := l.Accept()
			if err != nil {
				return
			}
			go func() {
				handle(c)
				_ = c.Close()
			}()
		}
	}()
	return l.Addr().(*net.TCPAddr)
}

func (x *proxy) relay(client net.Conn, broker string) {
	server, err := (&net.Dialer{}).DialContext(x.t.Context(), "tcp", broker)
	if err != nil {
		return
	}
	defer func() { _ = server.Close() }()
	for {
		request := readFrame(client)
		if request == nil || x.down.Load() {
			return
		}
		key := kmsg.Key(binary.BigEndian.Uint16(request))
		forward := func() []byte {
			writeFrame(server, request)
			response := readFrame(server)
			if response == nil {
				return nil
			}
			if key == kmsg.Metadata {
				return x.readdress(response[4:])
			}
			return response[4:]
		}
		x.mu.Lock()
		f := x.faults[key]
		x.mu.Unlock()
		var response []byte
		if f == nil {
			response = forward()
		} else {
			response = f(forward)
		}
		if response == nil {
			return
		}
		writeFrame(client, append(request[4:8:8], response...))
	}
}

func (x *proxy) readdress(body []byte) []byte {
	response := kmsg.MetadataResponse{Version: 8}
	if response.ReadFrom(body) != nil {
		return nil
	}
	for i, b := range response.Brokers {
		front := x.front(net.JoinHostPort(b.Host, strconv.Itoa(int(b.Port))))
		response.Brokers[i].Host, response.Brokers[i].Port = front.IP.String(), int32(front.Port)
	}
	return response.AppendTo(nil)
}

func readFrame(r io.Reader) []byte {
	var size uint32
	if binary.Read(r, binary.BigEndian, &size) != nil {
		return nil
	}
	frame := make([]byte, size)
	if _, err := io.ReadFull(r, frame); err != nil {
		return nil
	}
	return frame
}

func writeFrame(w io.Writer, frame []byte) {
	_, _ = w.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(frame))), frame...))
}
