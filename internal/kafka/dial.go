package kafka

import (
	"context"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"strconv"
	"strings"

	kafkago "github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/protocol"
	"github.com/segmentio/kafka-go/protocol/apiversions"
	"github.com/segmentio/kafka-go/protocol/saslauthenticate"
	"github.com/segmentio/kafka-go/protocol/saslhandshake"
	"github.com/segmentio/kafka-go/sasl"
	"github.com/segmentio/kafka-go/sasl/plain"
	"github.com/segmentio/kafka-go/sasl/scram"
)

var errNotKafka = errors.New("what listens there is not a Kafka broker")

// settingsError is a refusal that only other settings can mend.
type settingsError string

func (e settingsError) Error() string { return string(e) }

func wrongSettings(format string, args ...any) error {
	return settingsError(fmt.Sprintf(format, args...))
}

func parseAddresses(brokers []string) ([]string, error) {
	var addrs []string
	for _, addr := range brokers {
		if addr = strings.TrimSpace(addr); addr == "" {
			continue
		}
		_, port, err := net.SplitHostPort(addr)
		if err == nil {
			_, err = strconv.ParseUint(port, 10, 16)
		}
		if err != nil {
			return nil, fmt.Errorf("the Kafka address %q is not of the form HOST:PORT", addr)
		}
		addrs = append(addrs, addr)
	}
	if len(addrs) == 0 {
		return nil, errors.New("no Kafka address was given")
	}
	return addrs, nil
}

// Check says what is wrong with a login, as far as that can be told without a broker.
func (s SASL) Check() error {
	_, err := s.mechanism()
	return err
}

func (s SASL) mechanism() (sasl.Mechanism, error) {
	switch name := strings.ToLower(s.Mechanism); {
	case s == SASL{}:
		return nil, nil
	case name == "":
		return nil, errors.New("a Kafka username or password needs a SASL mechanism: plain, scram-sha-256 or scram-sha-512")
	case s.Username == "" || s.Password == "":
		return nil, fmt.Errorf("the SASL mechanism %s needs a username and a password", s.Mechanism)
	case name == "plain":
		return plain.Mechanism{Username: s.Username, Password: s.Password}, nil
	case name == "scram-sha-256":
		return scramMechanism(scram.SHA256, s)
	case name == "scram-sha-512":
		return scramMechanism(scram.SHA512, s)
	default:
		return nil, fmt.Errorf("unknown SASL mechanism %q: use plain, scram-sha-256 or scram-sha-512", s.Mechanism)
	}
}

func scramMechanism(algorithm scram.Algorithm, s SASL) (sasl.Mechanism, error) {
	mechanism, err := scram.Mechanism(algorithm, s.Username, s.Password)
	if err != nil { // its text would quote the password
		return nil, errors.New("the Kafka username or password has a character that SCRAM forbids")
	}
	return mechanism, nil
}

// dialer opens connections that are ready for requests.
type dialer struct {
	clientID string
	tls      *tls.Config
	login    SASL

	rotatedTLS   func() *tls.Config
	rotatedLogin func() SASL
}

func (d dialer) dial(ctx context.Context, addr string) (*conn, error) {
	if d.rotatedTLS != nil {
		d.tls = d.rotatedTLS()
	}
	if d.rotatedLogin != nil {
		d.login = d.rotatedLogin()
	}
	tcp, err := (&net.Dialer{Timeout: patience}).DialContext(ctx, "tcp", addr)
	if err != nil {
		return nil, fmt.Errorf("broker %s: %w", addr, err)
	}
	var stream net.Conn = socket{tcp}
	if d.tls != nil {
		config := d.tls.Clone()
		if config.ServerName == "" {
			config.ServerName, _, _ = net.SplitHostPort(addr)
		}
		stream = tls.Client(stream, config)
	}
	c := &conn{Conn: protocol.NewConn(stream, d.clientID), addr: addr, abort: func() { _ = tcp.Close() }}
	defer context.AfterFunc(ctx, c.abort)()
	if err = d.agreeVersions(c); err == nil && d.login != (SASL{}) {
		err = d.logIn(ctx, c)
	}
	if err != nil {
		c.abort()
		return nil, fmt.Errorf("broker %s: %w", addr, err)
	}
	return c, nil
}

func (d dialer) agreeVersions(c *conn) error {
	if err := protocol.WriteRequest(c, 0, 0, d.clientID, &apiversions.Request{}); err != nil {
		return err
	}
	// The decoder trusts the lengths that it reads, so it must not see another protocol's bytes.
	size, err := c.Peek(4)
	if err != nil {
		return fmt.Errorf("no answer to Kafka's greeting: %w", err)
	}
	if binary.BigEndian.Uint32(size) > 1<<16 {
		return errNotKafka
	}
	if head, err := c.Peek(8); err != nil || binary.BigEndian.Uint32(head[4:]) != 0 {
		return errNotKafka
	}
	_, message, err := protocol.ReadResponse(c, protocol.ApiVersions, 0)
	if err != nil {
		return err
	}
	response := message.(*apiversions.Response)
	versions := map[protocol.ApiKey]int16{}
	for _, api := range response.ApiKeys {
		key := protocol.ApiKey(api.ApiKey)
		versions[key] = key.SelectVersion(api.MinVersion, api.MaxVersion)
	}
	if versions[protocol.Fetch] < fetchVersion {
		return wrongSettings("it is older than Kafka 2.3, or is a controller's port")
	}
	c.SetVersions(versions)
	return nil
}

func (d dialer) logIn(ctx context.Context, c *conn) error {
	mechanism, err := d.login.mechanism()
	if err != nil {
		return wrongSettings("%v", err)
	}
	message, err := c.RoundTrip(&saslhandshake.Request{Mechanism: mechanism.Name()})
	if err != nil {
		return fmt.Errorf("SASL handshake: %w", err)
	}
	switch offer := message.(*saslhandshake.Response); kafkago.Error(offer.ErrorCode) {
	case 0:
	case kafkago.UnsupportedSASLMechanism:
		return wrongSettings("it does not accept the SASL mechanism %s, only %s", mechanism.Name(), strings.Join(offer.Mechanisms, ", "))
	default:
		return wrongSettings("it does not use SASL on this port, but a SASL mechanism is set")
	}
	session, proof, err := mechanism.Start(ctx)
	for done := false; !done && err == nil; {
		if message, err = c.RoundTrip(&saslauthenticate.Request{AuthBytes: proof}); err != nil {
			if errors.Is(err, io.ErrUnexpectedEOF) { // how some brokers say no
				return wrongSettings("it hung up on the login of %q: wrong username or password, or it does not use SASL on this port", d.login.Username)
			}
			return fmt.Errorf("SASL login: %w", err)
		}
		challenge := message.(*saslauthenticate.Response)
		if challenge.ErrorCode != 0 {
			return wrongSettings("wrong username or password for %q with SASL %s", d.login.Username, mechanism.Name())
		}
		done, proof, err = session.Next(ctx, challenge.AuthBytes)
	}
	if err != nil {
		return wrongSettings("the SASL %s login of %q failed: %v", mechanism.Name(), d.login.Username, err)
	}
	return nil
}
