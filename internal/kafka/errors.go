package kafka

import (
	"errors"
	"fmt"
	"strings"

	kafkago "github.com/segmentio/kafka-go"
)

// Test for these with errors.Is.
var (
	// ErrUnreachable is a failure of Dial that may pass, as when Kafka is still starting.
	ErrUnreachable = errors.New("cannot reach Kafka")
	// ErrNotStored marks a failed append that certainly left nothing in Kafka.
	// After any other error the records may be stored or not.
	ErrNotStored = errors.New("not stored")
	// ErrTooLarge says that a record exceeds its topic's limit.
	ErrTooLarge = errors.New("the record is too large for its topic")
	// ErrBacklog says that too many bytes already wait for Kafka.
	ErrBacklog = errors.New("too much is already waiting for Kafka")
	// ErrNoTopic says that no broker knows the topic, or that it lacks the partition.
	ErrNoTopic = errors.New("no such topic or partition")
	// ErrOutOfRange says that an offset lies beyond the end of its partition.
	ErrOutOfRange = errors.New("the offset is beyond the end of the partition")
	// ErrClosed says that the client was closed.
	ErrClosed = errors.New("the Kafka client is closed")
)

// offsetNotAvailable is an error code that kafka-go has no words for.
const offsetNotAvailable = 78

// brokerError turns a response's error code, and its explanation if any, into an error or nil.
func brokerError(code int16, message string) error {
	switch {
	case code == 0:
		return nil
	case message == "" && code == offsetNotAvailable:
		return explained{kafkago.Error(code), "the partition's new leader has not caught up yet"}
	case message == "":
		return kafkago.Error(code)
	default:
		return explained{kafkago.Error(code), message}
	}
}

// explained replaces the stock description of an error code with the broker's own words.
type explained struct {
	code    kafkago.Error
	message string
}

func (e explained) Error() string { return strings.TrimPrefix(e.code.Title()+": "+e.message, ": ") }
func (e explained) Unwrap() error { return e.code }

func isAny(err error, targets ...error) bool {
	for _, target := range targets {
		if errors.Is(err, target) {
			return true
		}
	}
	return false
}

// permanent reports whether the same request would only fail again.
func permanent(err error) bool {
	if code, ok := errors.AsType[kafkago.Error](err); ok {
		return !code.Temporary() && !isAny(code, kafkago.Unknown, kafkago.BrokerNotAvailable, kafkago.ReplicaNotAvailable)
	}
	return isAny(err, ErrNoTopic, ErrOutOfRange, ErrClosed)
}

func denied(err error) bool {
	return isAny(err, kafkago.TopicAuthorizationFailed, kafkago.ClusterAuthorizationFailed)
}

// withCause adds the last failure to the reason for giving up, as text only.
func withCause(reason, last error) error {
	if last == nil {
		return reason
	}
	return fmt.Errorf("%w (last failure: %s)", reason, last.Error())
}
