package rig

import (
	"bufio"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Cut says what a Link holds back.
type Cut int

const (
	// Whole holds back nothing.
	Whole Cut = iota
	// ReadsOnly holds back the answers to fetches: the node appends, and hears nothing.
	ReadsOnly
	// BothWays holds back every request and every answer.
	BothWays
)

// Link is a proxy between a node and plain-text brokers. It puts its own addresses in Kafka's metadata,
// so the node knows no way round it. A cut is silent, as when a network drops packets, and what
// it held back arrives once it is over, however stale.
type Link struct {
	// standIns has the listener for each broker's address.
	standIns map[string]net.Listener
	life     context.Context
	end      context.CancelFunc
	running  sync.WaitGroup

	mu      sync.Mutex
	cut     Cut
	changed chan struct{}
}

// NewLink needs every broker, by the address that it advertises.
func NewLink(brokers []string) (*Link, error) {
	l := &Link{standIns: map[string]net.Listener{}, changed: make(chan struct{})}
	l.life, l.end = context.WithCancel(context.Background())
	for _, broker := range brokers {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			l.Close()
			return nil, err
		}
		l.standIns[broker] = listener
	}
	for broker, listener := range l.standIns {
		l.running.Go(func() { l.accept(listener, broker) })
	}
	return l, nil
}

// Brokers returns the value of --kafka that leads a node through the link.
func (l *Link) Brokers() string {
	var addresses []string
	for _, listener := range l.standIns {
		addresses = append(addresses, listener.Addr().String())
	}
	return strings.Join(addresses, ",")
}

// Set cuts or mends the link.
func (l *Link) Set(cut Cut) {
	l.mu.Lock()
	defer l.mu.Unlock()
	close(l.changed)
	l.cut, l.changed = cut, make(chan struct{})
}

// Close ends every connection.
func (l *Link) Close() {
	l.end()
	for _, listener := range l.standIns {
		_ = listener.Close()
	}
	l.running.Wait()
}

func (l *Link) accept(listener net.Listener, broker string) {
	for {
		node, err := listener.Accept()
		if err != nil {
			return
		}
		l.running.Go(func() { _ = l.relay(node, broker) }) // the node sees any failure as a closed connection
	}
}

// relay relies on the node's habit of one request at a time on each connection.
func (l *Link) relay(node net.Conn, address string) error {
	defer node.Close()
	broker, err := (&net.Dialer{}).DialContext(l.life, "tcp", address)
	if err != nil {
		return err
	}
	defer broker.Close()
	defer context.AfterFunc(l.life, func() { _, _ = node.Close(), broker.Close() })()

	requests, answers := bufio.NewReader(node), bufio.NewReader(broker)
	var frame []byte
	for {
		if frame, err = readFrame(requests, frame); err != nil {
			return err
		}
		key, version := kmsg.Key(binary.BigEndian.Uint16(frame[4:])), int16(binary.BigEndian.Uint16(frame[6:]))
		if err = l.pass(broker, frame, BothWays); err != nil {
			return err
		}
		if frame, err = readFrame(answers, frame); err != nil {
			return err
		}
		heldBy := BothWays
		switch key {
		case kmsg.Fetch:
			heldBy = ReadsOnly
		case kmsg.Metadata:
			if frame, err = l.readdress(frame, version); err != nil {
				return err
			}
		}
		if err = l.pass(node, frame, heldBy); err != nil {
			return err
		}
	}
}

// pass writes a frame as soon as the cut is less than heldBy.
func (l *Link) pass(to io.Writer, frame []byte, heldBy Cut) error {
	for {
		l.mu.Lock()
		cut, changed := l.cut, l.changed
		l.mu.Unlock()
		if cut < heldBy {
			_, err := to.Write(frame)
			return err
		}
		select {
		case <-changed:
		case <-l.life.Done():
			return l.life.Err()
		}
	}
}

// readFrame reads a request or an answer, with the size that starts it, reusing buffer.
func readFrame(r *bufio.Reader, buffer []byte) ([]byte, error) {
	head, err := r.Peek(4)
	if err != nil {
		return nil, err
	}
	size := 4 + int(binary.BigEndian.Uint32(head))
	if size < 8 || size > 1<<27 {
		return nil, fmt.Errorf("%d bytes is not the size of a Kafka frame", size)
	}
	buffer = slices.Grow(buffer[:0], size)[:size]
	_, err = io.ReadFull(r, buffer)
	return buffer, err
}

// readdress replaces each broker in a metadata answer with its stand-in.
func (l *Link) readdress(frame []byte, version int16) ([]byte, error) {
	metadata := kmsg.MetadataResponse{Version: version}
	header := 8 // the size and the correlation id
	if metadata.IsFlexible() {
		header++ // an empty list of tags
	}
	if err := metadata.ReadFrom(frame[header:]); err != nil {
		return nil, err
	}
	for i := range metadata.Brokers {
		broker := &metadata.Brokers[i]
		address := net.JoinHostPort(broker.Host, strconv.Itoa(int(broker.Port)))
		standIn, known := l.standIns[address]
		if !known {
			return nil, fmt.Errorf("the link was not told of the broker at %s", address)
		}
		broker.Host, broker.Port = "127.0.0.1", int32(standIn.Addr().(*net.TCPAddr).Port)
	}
	frame = metadata.AppendTo(slices.Clone(frame[:header]))
	binary.BigEndian.PutUint32(frame, uint32(len(frame)-4))
	return frame, nil
}
