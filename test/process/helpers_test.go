//go:build realkafka

// Package process_test runs nodes as separate processes, on the real Kafka that ESBNODE_TEST_KAFKA names.
package process_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/esbnode/esbnode/internal/kafka/kafkatest"
	"github.com/esbnode/esbnode/test/rig"
)

const patience = 2 * time.Minute

var binary string

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "esbnode-process-")
	if err == nil {
		binary, err = rig.Build(dir)
	}
	status := 1
	if err == nil {
		status = m.Run()
	} else {
		fmt.Fprintln(os.Stderr, err)
	}
	_ = os.RemoveAll(dir)
	os.Exit(status)
}

// lab is one test's cluster.
type lab struct {
	*rig.Cluster
	t   *testing.T
	ctx context.Context
}

func newLab(t *testing.T) *lab {
	t.Helper()
	if !kafkatest.Real() {
		t.Fatalf("set %s to what `scripts/kafka start` prints", kafkatest.Env)
	}
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	l := &lab{t: t, ctx: ctx, Cluster: &rig.Cluster{
		Binary: binary, Brokers: kafkatest.Brokers(t), Name: kafkatest.Cluster(t), Dir: t.TempDir(),
	}}
	t.Cleanup(func() {
		cancel()
		l.Close()
		if t.Failed() {
			l.showLogs()
		}
	})
	return l
}

func (l *lab) showLogs() {
	logs, _ := os.ReadDir(l.Dir)
	for _, file := range logs {
		log, _ := os.ReadFile(l.Dir + "/" + file.Name())
		l.t.Logf("%s:\n%s", file.Name(), log)
	}
}

func (l *lab) must(err error) {
	l.t.Helper()
	if err != nil {
		l.t.Fatal(err)
	}
}

func (l *lab) start(id string, flags ...string) *rig.Node {
	l.t.Helper()
	n, err := l.Start(l.ctx, id, flags...)
	l.must(err)
	return n
}

// apply deploys an assembly with the given spec, in which BACKEND is the address of handler.
func (l *lab) apply(through *rig.Node, spec string, handler http.HandlerFunc) {
	l.t.Helper()
	backend := httptest.NewServer(handler)
	l.t.Cleanup(func() {
		l.Close() // a node that still waits on the backend would hold up its Close
		backend.Close()
	})
	const head = "apiVersion: esbnode.dev/v1\nkind: Assembly\nmetadata: {name: test}\nspec:"
	l.must(through.Apply(l.ctx, head+strings.ReplaceAll(spec, "BACKEND", backend.URL)))
}

func (l *lab) await(try func() error) {
	l.t.Helper()
	l.must(rig.Await(l.ctx, try))
}

// post returns the reply, or an error unless the status is the wanted one.
func post(url, body string, wanted int) (string, error) {
	response, err := (&http.Client{Timeout: patience}).Post(url, "text/plain", strings.NewReader(body))
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != wanted {
		err = fmt.Errorf("%s answered %s: %s", url, response.Status, reply)
	}
	return string(reply), err
}

func bodyOf(r *http.Request) string {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	return string(body)
}

// tally counts bodies.
type tally struct {
	mu     sync.Mutex
	counts map[string]int
}

func (t *tally) add(body string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.counts == nil {
		t.counts = map[string]int{}
	}
	t.counts[body]++
}

func (t *tally) of(body string) int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.counts[body]
}

// size counts the different bodies.
func (t *tally) size() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.counts)
}

// covers returns an error that names a body which t lacks.
func (t *tally) covers(wanted *tally) error {
	wanted.mu.Lock()
	defer wanted.mu.Unlock()
	for body := range wanted.counts {
		if t.of(body) == 0 {
			return fmt.Errorf("%q has not been delivered", body)
		}
	}
	return nil
}
