package broker

import (
	"context"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/esbnode/esbnode/internal/kafka"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// session is a broker with a client, and one partition.
type session struct {
	*Broker
	t      *testing.T
	ctx    context.Context
	client *kafka.Client
	p      kafka.Partition
}

func open(t *testing.T, dir string, cleanEvery time.Duration, topic kafka.Topic) *session {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	b, err := start(Config{Listen: "127.0.0.1:0", DataDir: dir}, cleanEvery)
	must(t, err)
	t.Cleanup(b.Close)
	client, err := kafka.Dial(ctx, kafka.Config{Brokers: []string{b.Addr()}})
	must(t, err)
	t.Cleanup(client.Close)
	topic.Name = "esb.node.a-1"
	must(t, client.EnsureTopics(ctx, topic))
	return &session{b, t, ctx, client, kafka.Partition{Topic: topic.Name}}
}

func (s *session) append(values ...string) (offset int64) {
	s.t.Helper()
	for _, value := range values {
		var err error
		offset, err = s.client.Append(s.ctx, s.p, kafka.Record{Key: []byte(value[:1]), Value: []byte(value)})
		must(s.t, err)
	}
	return offset
}

func (s *session) read() (values []string) {
	s.t.Helper()
	for batch := (kafka.Batch{End: 1}); batch.Next < batch.End; {
		var err error
		batch, err = s.client.Fetch(s.ctx, s.p, batch.Next, 0)
		must(s.t, err)
		for _, r := range batch.Records {
			values = append(values, string(r.Value))
		}
	}
	return values
}

func (s *session) want(values ...string) {
	s.t.Helper()
	if got := s.read(); !slices.Equal(got, values) {
		s.t.Fatalf("the log holds %.20q, want %.20q", got, values)
	}
}

// endings stop a broker and return its data. A copy of the files is what kill -9 would leave.
func endings() map[string]func(*session) string {
	return map[string]func(*session) string{
		"close": func(s *session) string {
			s.Close()
			return string(s.disk)
		},
		"crash": crash,
	}
}

func crash(s *session) string {
	dir := s.t.TempDir()
	must(s.t, os.CopyFS(dir, os.DirFS(string(s.disk))))
	return dir
}

func TestRecordsSurviveARestart(t *testing.T) {
	for name, end := range endings() {
		t.Run(name, func(t *testing.T) {
			large := strings.Repeat("x", 10<<20)
			s := open(t, t.TempDir(), time.Hour, kafka.Topic{})
			s.append("a", large, "b")
			s = open(t, end(s), time.Hour, kafka.Topic{})
			s.append("c")
			s.want("a", large, "b", "c")
		})
	}
}

func TestAnEmptiedPartitionKeepsItsOffsets(t *testing.T) {
	empty := map[string]func(*session){
		"trim": func(s *session) { must(s.t, s.client.Trim(s.ctx, s.p, 3)) },
		"retention": func(s *session) {
			for len(s.read()) > 0 {
				must(s.t, s.clean())
			}
		},
	}
	for how, remove := range empty {
		for name, end := range endings() {
			t.Run(how+"/"+name, func(t *testing.T) {
				s := open(t, t.TempDir(), time.Hour, kafka.Topic{Retention: time.Millisecond})
				s.append("a", "b", "c")
				remove(s)
				for range 2 {
					s = open(t, end(s), time.Hour, kafka.Topic{})
					s.want()
				}
				if offset := s.append("d"); offset != 3 {
					t.Fatalf("the next record got offset %d", offset)
				}
				open(t, end(s), time.Hour, kafka.Topic{}).want("d")
			})
		}
	}
}

func TestACrashDuringCompactionLosesNothing(t *testing.T) {
	topic := kafka.Topic{Compacted: true}
	s := open(t, t.TempDir(), time.Hour, topic)
	s.append("a1", "a2", "b1")
	p := s.disk.partitions()[0]
	must(t, p.backUp())
	must(t, eachSegmentFile(p.path, func(name string) error { return os.Remove(p.file(name)) }))

	s = open(t, crash(s), time.Hour, topic)
	s.want("a1", "a2", "b1")
	must(t, s.clean())
	s.append("c1")
	open(t, crash(s), time.Hour, topic).want("a2", "b1", "c1")
}

func TestCleaningFreesTheDiskAfterARestart(t *testing.T) {
	topics := map[string]kafka.Topic{"compaction": {Compacted: true}, "retention": {Retention: time.Millisecond}}
	for name, topic := range topics {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			s := open(t, dir, time.Hour, topic)
			for range 20 {
				s.append(strings.Repeat("x", 10_000))
			}
			s.Close()
			s = open(t, dir, 10*time.Millisecond, topic)
			for len(s.read()) > 2 {
				time.Sleep(5 * time.Millisecond)
			}
			s.Close()
			var size int64
			must(t, filepath.Walk(dir, func(_ string, info os.FileInfo, err error) error {
				if err == nil && !info.IsDir() {
					size += info.Size()
				}
				return err
			}))
			if size > 50_000 {
				t.Fatalf("%d bytes remain of 200,000", size)
			}
		})
	}
}

func TestStartNamesWhatIsWrong(t *testing.T) {
	dir, free := t.TempDir(), t.TempDir()
	s := open(t, dir, time.Hour, kafka.Topic{})
	for want, config := range map[string]Config{
		dir + " is in use by another broker": {Listen: "127.0.0.1:0", DataDir: dir},
		"cannot listen on " + s.Addr():       {Listen: s.Addr(), DataDir: free},
		"not of the form HOST:PORT":          {Listen: "9092", DataDir: free},
		"advertised address":                 {Listen: "127.0.0.1:0", Advertise: "localhost:x", DataDir: free},
		"cannot make its data directory":     {Listen: "127.0.0.1:0", DataDir: filepath.Join(dir, "lock")},
	} {
		if _, err := Start(config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAdvertisedAddress(t *testing.T) {
	for advertise, want := range map[string]string{
		"": "127.0.0.1:9092", "broker": "broker:9092", "broker:1": "broker:1", "::1": "[::1]:9092",
	} {
		if got, err := advertisedAddress(&net.TCPAddr{IP: net.IPv4zero, Port: 9092}, advertise); got != want || err != nil {
			t.Errorf("%q gave %q, %v", advertise, got, err)
		}
	}
}

func TestOtherProtocolsAreTurnedAway(t *testing.T) {
	s := open(t, "", time.Hour, kafka.Topic{})
	for i, request := range []string{"GET / HTTP/1.1\r\n\r\n", "\x00\x00\x00\x02\x7f\x7f"} {
		c, err := (&net.Dialer{}).DialContext(s.ctx, "tcp", s.Addr())
		must(t, err)
		must(t, c.SetDeadline(time.Now().Add(time.Minute)))
		_, err = io.WriteString(c, request)
		must(t, err)
		if _, err = c.Read(make([]byte, 1)); err == nil || os.IsTimeout(err) {
			t.Errorf("%q gave %v", request, err)
		}
		must(t, c.Close())
		s.append(strconv.Itoa(i))
	}
	s.want("0", "1")
}
