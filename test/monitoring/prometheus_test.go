//go:build prometheus

package monitoring

import (
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/esbnode/esbnode/internal/node/nodetest"
)

const scrapeEvery = "500ms"

// prometheus is a server on loopback.
type prometheus struct{ api string }

// startPrometheus runs the page's own configuration, at a quicker pace and on the given nodes' addresses.
func startPrometheus(t *testing.T, opsAddrs map[string]string) prometheus {
	_, config, _ := strings.Cut(string(read(t, page)), "```yaml\n")
	config, _, _ = strings.Cut(config, "```")
	config = strings.ReplaceAll(config, "15s", scrapeEvery)
	config = regexp.MustCompile(`targets: \[.*\]`).ReplaceAllStringFunc(config, func(targets string) string {
		id, _, _ := strings.Cut(strings.TrimPrefix(targets, `targets: ["node-`), ":")
		if opsAddrs[id] == "" {
			t.Fatalf("the page has %s, which is no node of this test", targets)
		}
		return fmt.Sprintf("targets: [%q]", opsAddrs[id])
	})
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "prometheus.yml"), []byte(config), 0o600))
	must(t, os.WriteFile(filepath.Join(dir, "alerts.yaml"), read(t, rulesFile), 0o600))
	log, err := os.Create(filepath.Join(dir, "log"))
	must(t, err)
	defer log.Close()

	server := exec.CommandContext(t.Context(), "prometheus",
		"--config.file=prometheus.yml", "--storage.tsdb.path=data", "--web.listen-address=127.0.0.1:0")
	server.Dir, server.Stderr = dir, log
	must(t, server.Start())
	t.Cleanup(func() {
		if _ = server.Wait(); t.Failed() {
			t.Logf("Prometheus's log:\n%s", read(t, log.Name()))
		}
	})
	listening := regexp.MustCompile(`"Listening on".* address=(\S+)`)
	var address [][]byte
	nodetest.Await(t, "Prometheus to be ready", func() bool {
		if address = listening.FindSubmatch(read(t, log.Name())); address == nil {
			return false
		}
		status, _ := get(t, "http://"+string(address[1])+"/-/ready")
		return status == http.StatusOK
	})
	return prometheus{"http://" + string(address[1]) + "/api/v1/"}
}

func (p prometheus) ask(t *testing.T, path string, params url.Values, data any) {
	t.Helper()
	status, body := get(t, p.api+path+"?"+params.Encode())
	if status != http.StatusOK {
		t.Fatalf("%s %v: %s", path, params, body)
	}
	must(t, json.Unmarshal(body, &struct{ Data any }{data}))
}

// series is one of a result, with its finite values.
type series struct {
	labels map[string]string
	values []float64
}

func (p prometheus) instant(t *testing.T, query string) []series {
	t.Helper()
	return p.result(t, "query", url.Values{"query": {query}})
}

func (p prometheus) since(t *testing.T, start time.Time, query string) []series {
	t.Helper()
	return p.result(t, "query_range", url.Values{
		"query": {query}, "start": {start.Format(time.RFC3339Nano)}, "end": {time.Now().Format(time.RFC3339Nano)}, "step": {scrapeEvery},
	})
}

// result leaves out the series that have no finite value.
func (p prometheus) result(t *testing.T, path string, params url.Values) (found []series) {
	t.Helper()
	var data struct {
		Result []struct {
			Metric map[string]string
			Value  []any
			Values [][]any
		}
	}
	p.ask(t, path, params, &data)
	for _, r := range data.Result {
		if r.Value != nil {
			r.Values = [][]any{r.Value}
		}
		s := series{labels: r.Metric}
		for _, point := range r.Values {
			value, err := strconv.ParseFloat(point[1].(string), 64)
			if must(t, err); !math.IsNaN(value) && !math.IsInf(value, 0) {
				s.values = append(s.values, value)
			}
		}
		if len(s.values) > 0 {
			found = append(found, s)
		}
	}
	return found
}

// await returns once each of the queries has had a result.
func (p prometheus) await(t *testing.T, queries ...string) {
	t.Helper()
	for _, query := range queries {
		nodetest.Await(t, query, func() bool { return len(p.instant(t, query)) > 0 })
	}
}
