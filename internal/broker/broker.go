// Package broker runs a single Kafka-compatible broker inside the process, for trials and tests.
// It has no replication, no TLS and no login, and it does not wait for the disk before it acknowledges.
package broker

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"time"

	"github.com/gofrs/flock"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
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
	cluster  *kfake.Cluster
	listener *listener
	disk     disk
	log      *slog.Logger
	cleaner  sync.WaitGroup
	marking  sync.Mutex
	close    func()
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
	files := disk(config.DataDir)
	if err := files.recover(); err != nil {
		unlock()
		return nil, fmt.Errorf("the embedded broker cannot use its data directory %s: %w", config.DataDir, err)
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
			"log.cleaner.backoff.ms": strconv.FormatInt(time.Duration(math.MaxInt64).Milliseconds(), 10), // never: see clean
		}),
	)
	if err != nil {
		_ = l.Close()
		unlock()
		return nil, fmt.Errorf("the embedded broker cannot use its data directory %s: %w", config.DataDir, err)
	}
	life, stop := context.WithCancel(context.Background())
	b := &Broker{cluster: cluster, listener: l, disk: files, log: config.Log}
	b.close = sync.OnceFunc(func() {
		stop()
		b.cleaner.Wait()
		cluster.Close()
		unlock()
	})
	cluster.ControlKey(kmsg.DeleteRecords.Int16(), b.beforeTrim)
	b.cleaner.Go(func() {
		for tick := time.Tick(cleanEvery); ; {
			select {
			case <-life.Done():
				return
			case <-tick:
				if err := b.clean(); err != nil {
					b.log.Warn("the embedded broker cannot remove old records", "error", err)
				}
			}
		}
	})
	return b, nil
}

// clean compacts and applies retention. kfake's own timer would do so unprotected, and not at all after a restart.
func (b *Broker) clean() error {
	// A crash from here on brings the backup back, so nothing newer may be acknowledged meanwhile.
	b.listener.responses.Lock()
	defer b.listener.responses.Unlock()
	var err error
	for _, p := range b.disk.partitions() {
		err = errors.Join(err, b.markEnd(p), p.backUp())
	}
	if err == nil {
		b.cluster.Compact()
	}
	for _, p := range b.disk.partitions() {
		err = errors.Join(err, p.dropBackup())
	}
	return err
}

// beforeTrim runs ahead of kfake's own handling of the request.
func (b *Broker) beforeTrim(request kmsg.Request) (kmsg.Response, error, bool) {
	for _, p := range b.disk.partitions() {
		for _, topic := range request.(*kmsg.DeleteRecordsRequest).Topics {
			if topic.Topic != p.topic {
				continue
			}
			if err := b.markEnd(p); err != nil {
				b.log.Warn("the embedded broker cannot trim a topic", "topic", p.topic, "error", err)
				return nil, err, true
			}
		}
	}
	return nil, nil, false
}

func (b *Broker) markEnd(p partitionDir) error {
	info := b.cluster.PartitionInfo(p.topic, p.index)
	if info == nil {
		return nil
	}
	b.marking.Lock()
	defer b.marking.Unlock()
	return p.markEnd(info.HighWatermark)
}

// Addr returns the host:port for clients.
func (b *Broker) Addr() string { return b.listener.Addr().String() }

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
