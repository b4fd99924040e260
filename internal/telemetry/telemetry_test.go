package telemetry_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/esbnode/esbnode/internal/telemetry"
)

func TestOpsHandler(t *testing.T) {
	metrics, ready := prometheus.NewRegistry(), false
	metrics.MustRegister(prometheus.NewGauge(prometheus.GaugeOpts{Name: "probe"}))
	handler := telemetry.OpsHandler(metrics, func() bool { return ready })
	expect := func(path string, status int, text string) {
		t.Helper()
		got := httptest.NewRecorder()
		handler.ServeHTTP(got, httptest.NewRequest(http.MethodGet, path, nil))
		if got.Code != status || !strings.Contains(got.Body.String(), text) {
			t.Errorf("%s: got %d %q, want %d %q", path, got.Code, got.Body, status, text)
		}
	}
	expect("/metrics", 200, "probe 0")
	expect("/healthz", 200, "ok")
	expect("/readyz", 503, "not ready")
	ready = true
	expect("/readyz", 200, "ok")
}

func TestLogger(t *testing.T) {
	for format, want := range map[string]string{"text": "msg=loud", "JSON": `"msg":"loud"`} {
		var out strings.Builder
		log, err := telemetry.NewLogger(&out, format, "warn")
		if err != nil {
			t.Fatal(err)
		}
		log.Info("quiet")
		log.Warn("loud")
		if got := out.String(); !strings.Contains(got, want) || strings.Contains(got, "quiet") {
			t.Errorf("%s: got %q", format, got)
		}
	}
	for _, bad := range [][2]string{{"xml", "info"}, {"text", "loud"}} {
		if _, err := telemetry.NewLogger(nil, bad[0], bad[1]); err == nil {
			t.Errorf("%q was accepted", bad)
		}
	}
}
