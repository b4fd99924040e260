// Package broker runs a single Kafka-compatible broker inside the process, for trials and tests.
// It has no replication, no TLS and no login, and it does not wait for the disk before it acknowledges.
package broker

import (
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"time"

	"github.com/gofrs/flock"
	"github.com/twmb/franz-go/pkg/kfake"
)

const (
	cleanInterval = time.Minute
	// segmentBytes is small because expired records free their space only a whole segment at a time.
	segmentBytes = 4 << 20
)

// Config says where a broker listens and keeps its data.
type Config struct {
	Listen    string // host:port; port 0 picks a free one
	Advertise string // the host or host:port that clients are told to use, if not Listen's
	DataDir   string // "" keeps everything in memory
	Log       *slog.Logger
}

// Broker is a running broker.
type Broker struct {
	addr  string
	close func()
}

// Start returns once the broker accepts connections.
func Start(config Config) (*Broker, error) { return start(config, cleanInterval) }

func start(config Config, cleanEvery time.Duration) (*Broker, error) {
	if config.Log == nil {
		config.Log = slog.New(slog.DiscardHandler)
	}
	unlock, err := lock(config.DataDir)
	if err != nil {
		return nil, err
	}
	l, err := listen(config.Listen, config.Advertise)
	if err != nil {
		unlock()
		return nil, err
	}
	cluster, err := kfake.NewCluster(
		kfake.NumBrokers(1),
		kfake.ListenFn(func(string, string) (net.Listener, error) { return l, nil }),
		kfake.DataDir(config.DataDir),
		kfake.WithLogger(logger{config.Log}),
		kfake.BrokerConfigs(map[string]string{
			"message.max.bytes":      strconv.Itoa(maxRequestBytes),
			"log.segment.bytes":      strconv.Itoa(segmentBytes),
			"log.cleaner.backoff.ms": strconv.FormatInt(cleanEvery.Milliseconds(), 10),
		}),
	)
	if err != nil {
		_ = l.Close()
		unlock()
		return nil, fmt.Errorf("the embedded broker cannot use its data directory %s: %w", config.DataDir, err)
	}
	return &Broker{addr: l.Addr().String(), close: sync.OnceFunc(func() {
		cluster.Close()
		unlock()
	})}, nil
}

// Addr returns the host:port for clients.
func (b *Broker) Addr() string { return b.addr }

// Close saves the data and stops the broker.
func (b *Broker) Close() { b.close() }

// lock claims dir with a lock of the operating system's, which a crash releases.
func lock(dir string) (unlock func(), err error) {
	if dir == "" {
		return func() {}, nil
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("the embedded broker cannot make its data directory: %w", err)
	}
	file := flock.New(filepath.Join(dir, "lock"))
	locked, err := file.TryLock()
	if err != nil {
		return nil, fmt.Errorf("the embedded broker cannot lock its data directory: %w", err)
	}
	if !locked {
		return nil, fmt.Errorf("the data directory %s is in use by another broker: stop that one, or choose another directory", dir)
	}
	return func() { _ = file.Unlock() }, nil
}

type logger struct{ log *slog.Logger }

func (l logger) Logf(level kfake.LogLevel, format string, args ...any) {
	if level <= kfake.LogLevelWarn {
		l.log.Warn("embedded broker: " + fmt.Sprintf(format, args...))
	}
}
