// Package kafkatest gives tests a Kafka: the embedded broker, or the real one that ESBNODE_TEST_KAFKA names.
package kafkatest

import (
	"context"
	"crypto/rand"
	"os"
	"strings"
	"testing"
	"time"

	kafkago "github.com/segmentio/kafka-go"

	"github.com/esbnode/esbnode/internal/broker"
	"github.com/esbnode/esbnode/internal/kafka"
)

// Env is the variable that holds the comma-separated addresses of a real Kafka.
const Env = "ESBNODE_TEST_KAFKA"

const timeout = 30 * time.Second

// Real reports whether the tests run on a real Kafka.
func Real() bool { return os.Getenv(Env) != "" }

// Brokers returns the addresses in ESBNODE_TEST_KAFKA, and fails the test if they do not answer.
// Without that variable, each call starts an empty in-memory broker that lasts as long as the test.
func Brokers(t testing.TB) []string {
	t.Helper()
	if Real() {
		brokers := strings.Split(os.Getenv(Env), ",")
		Dial(t, brokers).Close()
		return brokers
	}
	b, err := broker.Start(broker.Config{Listen: "127.0.0.1:0"})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(b.Close)
	return []string{b.Addr()}
}

// Cluster returns a new cluster name. On a real Kafka, the topics "<name>.*" are deleted after the test.
func Cluster(t testing.TB) string {
	t.Helper()
	name := "test-" + strings.ToLower(rand.Text()[:10])
	if Real() {
		t.Cleanup(func() {
			if err := deleteTopics(strings.Split(os.Getenv(Env), ","), name+"."); err != nil {
				t.Errorf("deleting the topics of %s: %v", name, err)
			}
		})
	}
	return name
}

func deleteTopics(brokers []string, prefix string) error {
	transport := &kafkago.Transport{}
	defer transport.CloseIdleConnections()
	client := &kafkago.Client{Addr: kafkago.TCP(brokers...), Transport: transport, Timeout: timeout}
	all, err := client.Metadata(context.Background(), &kafkago.MetadataRequest{})
	if err != nil {
		return err
	}
	var names []string
	for _, topic := range all.Topics {
		if strings.HasPrefix(topic.Name, prefix) {
			names = append(names, topic.Name)
		}
	}
	if len(names) > 0 {
		_, err = client.DeleteTopics(context.Background(), &kafkago.DeleteTopicsRequest{Topics: names})
	}
	return err
}

// Dial returns a client that is closed after the test.
func Dial(t testing.TB, brokers []string) *kafka.Client {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	client, err := kafka.Dial(ctx, kafka.Config{Brokers: brokers, ClientID: "test"})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(client.Close)
	return client
}
