//go:build realkafka

package kafka_test

import (
	"cmp"
	"crypto/x509"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/esbnode/esbnode/internal/kafka"
	"github.com/esbnode/esbnode/internal/kafka/kafkatest"
)

func needReal(t *testing.T) {
	t.Helper()
	if !kafkatest.Real() {
		t.Fatalf("set %s to what `scripts/kafka start` prints", kafkatest.Env)
	}
	t.Parallel()
}

func TestGapsOfARealCleaner(t *testing.T) {
	needReal(t)
	c, p := setup(t, kafka.Topic{Compacted: true, SegmentAge: 200 * time.Millisecond})
	testGaps(t, c, p, func() {})
}

func TestBatchesThatTheBrokerCompressed(t *testing.T) {
	needReal(t)
	c, p := setup(t, kafka.Topic{})
	var want []string
	for _, codec := range []string{"gzip", "snappy", "lz4", "zstd"} {
		must(t, c.SetConfig(patient(t), p.Topic, "compression.type", codec))
		for range 20 { // the broker learns of the change meanwhile
			want = append(want, strings.Repeat(codec, 100))
			mustAppend(t, c, p, record(want[len(want)-1]))
		}
	}
	wantLog(t, c, p, want...)
}

func TestACompactedTopicRefusesOnlyTheRecordWithoutAKey(t *testing.T) {
	needReal(t)
	c, p := setup(t, kafka.Topic{Compacted: true})
	keyless := post(c, p, record("a"), time.Minute)
	mustAppend(t, c, p, kafka.Record{Key: []byte("k"), Value: []byte("b")})
	wantNotStored(t, <-keyless, kafka.ErrNotStored)
	wantLog(t, c, p, "b")
}

// It needs the single broker of scripts/kafka, and finds that one's files as the script does.
func TestSecurityOfARealBroker(t *testing.T) {
	needReal(t)
	dir := cmp.Or(os.Getenv("ESBNODE_KAFKA_DIR"), ".cache/kafka")
	if !filepath.IsAbs(dir) {
		dir = filepath.Join("..", "..", dir)
	}
	files := os.DirFS(dir).(fs.ReadFileFS)
	addr, err := files.ReadFile("secure-addr")
	if err != nil {
		t.Fatalf("this test needs `scripts/kafka start 1` in %s: %v", dir, err)
	}
	certificate, err := files.ReadFile("ca.pem")
	must(t, err)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(certificate)
	testSecurity(t, []string{string(addr)}, roots, kafkatest.Cluster(t)+".log")
}
