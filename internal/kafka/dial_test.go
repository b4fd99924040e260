package kafka_test

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/esbnode/esbnode/internal/broker"
	"github.com/esbnode/esbnode/internal/kafka"
	"github.com/esbnode/esbnode/internal/kafka/kafkatest"
)

// The login that scripts/kafka sets up too.
const user, password = "esb", "esb-secret"

func wantDialError(t *testing.T, config kafka.Config, want string, unreachable bool) {
	t.Helper()
	c, err := kafka.Dial(patient(t), config)
	if err == nil {
		c.Close()
	}
	wantMessage(t, err, want)
	if errors.Is(err, kafka.ErrUnreachable) != unreachable || strings.Contains(err.Error(), "secret") {
		t.Fatalf("%v: want unreachable = %v, and no password", err, unreachable)
	}
}

// testSecurity needs a listener with TLS and every mechanism.
func testSecurity(t *testing.T, brokers []string, roots *x509.CertPool, topic string) {
	t.Helper()
	trusting := &tls.Config{RootCAs: roots}
	for _, mechanism := range []string{"plain", "SCRAM-SHA-256", "Scram-Sha-512"} {
		t.Run(mechanism, func(t *testing.T) {
			config := kafka.Config{Brokers: brokers, TLS: trusting, SASL: kafka.SASL{Mechanism: mechanism, Username: user, Password: password}}
			c, err := kafka.Dial(patient(t), config)
			must(t, err)
			defer c.Close()
			must(t, c.EnsureTopics(patient(t), kafka.Topic{Name: topic}))
			p := kafka.Partition{Topic: topic}
			if got := values(readFrom(t, c, p, mustAppend(t, c, p, record(mechanism)))); got[0] != mechanism {
				t.Fatalf("read %q", got)
			}
			config.SASL.Password = "wrong-secret"
			wantDialError(t, config, "wrong username or password", false)
		})
	}
	login := kafka.SASL{Mechanism: "plain", Username: user, Password: password}
	wantDialError(t, kafka.Config{Brokers: brokers, SASL: login}, "expects TLS", false)
	wantDialError(t, kafka.Config{Brokers: brokers, SASL: login, TLS: &tls.Config{}}, "certificate is not trusted", false)
	wantDialError(t, kafka.Config{Brokers: brokers, TLS: trusting}, "requires a SASL login", false)
}

func TestSecurity(t *testing.T) {
	t.Parallel()
	web := httptest.NewTLSServer(nil) // for its certificate
	web.Close()
	roots := x509.NewCertPool()
	roots.AddCert(web.Certificate())
	cluster := fake(t, kfake.NumBrokers(1), kfake.TLS(&tls.Config{Certificates: web.TLS.Certificates}), kfake.EnableSASL(),
		kfake.Superuser("PLAIN", user, password), kfake.Superuser("SCRAM-SHA-256", user, password), kfake.Superuser("SCRAM-SHA-512", user, password))
	testSecurity(t, cluster.ListenAddrs(), roots, "log")
}

func TestSecurityThatTheBrokerLacks(t *testing.T) {
	t.Parallel()
	brokers := kafkatest.Brokers(t)
	wantDialError(t, kafka.Config{Brokers: brokers, TLS: &tls.Config{}}, "does not use TLS", false)
	wantDialError(t, kafka.Config{Brokers: brokers, SASL: kafka.SASL{Mechanism: "plain", Username: user, Password: password}}, "does not use SASL", false)
}

func TestWrongMechanism(t *testing.T) {
	t.Parallel()
	cluster := fake(t, kfake.NumBrokers(1), kfake.EnableSASL())
	cluster.ControlKey(kmsg.SASLHandshake.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		return &kmsg.SASLHandshakeResponse{
			Version: request.GetVersion(), ErrorCode: kerr.UnsupportedSaslMechanism.Code, SupportedMechanisms: []string{"SCRAM-SHA-512"},
		}, nil, true
	})
	login := kafka.SASL{Mechanism: "plain", Username: user, Password: password}
	wantDialError(t, kafka.Config{Brokers: cluster.ListenAddrs(), SASL: login}, "mechanism PLAIN, only SCRAM-SHA-512", false)
}

func TestWrongSettings(t *testing.T) {
	t.Parallel()
	web := serve(t, func(c net.Conn) {
		_, _ = c.Read(make([]byte, 1024))
		_, _ = io.WriteString(c, "HTTP/1.1 400 Bad Request\r\n\r\n")
	})
	brokers := []string{web.String()}
	for want, config := range map[string]kafka.Config{
		"no Kafka address":                {},
		`"kafka" is not of the form`:      {Brokers: []string{"kafka"}},
		"is not of the form HOST:PORT":    {Brokers: []string{"PLAINTEXT://kafka:9092"}},
		`unknown SASL mechanism "gssapi"`: {Brokers: brokers, SASL: kafka.SASL{Mechanism: "gssapi", Username: user, Password: password}},
		"needs a SASL mechanism":          {Brokers: brokers, SASL: kafka.SASL{Username: user, Password: password}},
		"needs a username and a password": {Brokers: brokers, SASL: kafka.SASL{Mechanism: "plain"}},
		"that SCRAM forbids":              {Brokers: brokers, SASL: kafka.SASL{Mechanism: "scram-sha-256", Username: user, Password: "secret\x07"}},
		"is not a Kafka broker":           {Brokers: brokers},
	} {
		wantDialError(t, config, want, false)
	}
}

func TestUnreachableBrokers(t *testing.T) {
	t.Parallel()
	stopped, err := broker.Start(broker.Config{Listen: "127.0.0.2:0"})
	if err != nil { // some systems have only one loopback address, where another test may take the port next
		stopped, err = broker.Start(broker.Config{Listen: "127.0.0.1:0"})
	}
	must(t, err)
	stopped.Close()
	wantDialError(t, kafka.Config{Brokers: []string{stopped.Addr()}}, "refused", true)

	starting := serve(t, func(net.Conn) {}).String()
	wantDialError(t, kafka.Config{Brokers: []string{starting}}, starting, true)

	silent := serve(t, func(c net.Conn) { _, _ = io.Copy(io.Discard, c) }).String()
	kafkatest.Dial(t, append([]string{silent, stopped.Addr(), starting}, kafkatest.Brokers(t)...))
}

func TestWrongAdvertisedAddress(t *testing.T) {
	t.Parallel()
	l, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	must(t, err)
	elsewhere := serve(t, func(net.Conn) {})
	fake(t, kfake.NumBrokers(1), kfake.ListenFn(func(string, string) (net.Listener, error) { return misnamed{l, elsewhere}, nil }))
	wantDialError(t, kafka.Config{Brokers: []string{l.Addr().String()}}, "(advertised.listeners): broker "+elsewhere.String(), true)
}

type misnamed struct {
	net.Listener
	addr net.Addr
}

func (m misnamed) Addr() net.Addr { return m.addr }
