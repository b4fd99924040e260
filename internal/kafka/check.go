package kafka

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"

	kafkago "github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/protocol/metadata"
	"github.com/segmentio/kafka-go/protocol/saslhandshake"
)

// check makes the first contact with the cluster, and says what is wrong if that fails.
func (c *cluster) check(ctx context.Context) error {
	reach := func(ctx context.Context, addr string) (*metadata.Response, error) {
		response, err := c.metadataFrom(ctx, addr)
		if err != nil {
			return nil, c.pool.dialer.diagnose(ctx, addr, err)
		}
		return response, nil
	}
	response, err := firstAnswer(ctx, c.bootstrap, reach)
	if err == nil {
		if _, err = firstAnswer(ctx, brokerAddresses(response), reach); err != nil {
			err = fmt.Errorf("it answers, but not at the addresses that it advertises (advertised.listeners): %w", err)
		}
	}
	if err == nil {
		return nil
	}
	if _, ok := errors.AsType[settingsError](err); ok {
		return fmt.Errorf("cannot use Kafka: %w", err)
	}
	return fmt.Errorf("%w: %w", ErrUnreachable, err)
}

// diagnose finds the cause of a failed first request. A broker that expects other security settings just
// hangs up, as does a proxy whose broker is still starting, so only trying those settings tells them apart.
// The tries carry no credentials.
func (d dialer) diagnose(ctx context.Context, addr string, err error) error {
	if _, ok := errors.AsType[settingsError](err); ok {
		return err
	}
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "dial" {
		return err
	}
	if failure, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return wrongSettings("broker %s: its TLS certificate is not trusted: %v", addr, failure.Err)
	}
	if isTLSAlert(err) {
		return wrongSettings("%v: it refused the TLS connection, and may want a client certificate", err)
	}
	if d.tls == nil && speaksTLS(ctx, addr) {
		return wrongSettings("broker %s: it expects TLS, which is not turned on", addr)
	}
	if errors.Is(err, errNotKafka) {
		return wrongSettings("%v", err)
	}
	if d.tls != nil {
		if c, err := (dialer{clientID: d.clientID}).dial(ctx, addr); err == nil {
			c.abort()
			return wrongSettings("broker %s: it does not use TLS on this port, but TLS is turned on", addr)
		}
	}
	if d.login == (SASL{}) && d.wantsLogin(ctx, addr) {
		return wrongSettings("broker %s: it requires a SASL login, but no mechanism, username and password are set", addr)
	}
	return err
}

func isTLSAlert(err error) bool {
	op, ok := errors.AsType[*net.OpError](err)
	return ok && op.Op == "remote error"
}

func speaksTLS(ctx context.Context, addr string) bool {
	c, err := (&tls.Dialer{NetDialer: &net.Dialer{Timeout: patience}}).DialContext(ctx, "tcp", addr)
	if err == nil {
		_ = c.Close()
	}
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	return err == nil || untrusted || isTLSAlert(err)
}

func (d dialer) wantsLogin(ctx context.Context, addr string) bool {
	c, err := d.dial(ctx, addr)
	if err != nil {
		return false
	}
	defer c.abort()
	defer context.AfterFunc(ctx, c.abort)()
	response, err := c.RoundTrip(&saslhandshake.Request{Mechanism: "PLAIN"})
	return err == nil && kafkago.Error(response.(*saslhandshake.Response).ErrorCode) != kafkago.IllegalSASLState
}
