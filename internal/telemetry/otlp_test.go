package telemetry_test

import (
	"log/slog"
	"math"
	"strings"
	"testing"

	"github.com/esbnode/esbnode/internal/telemetry"
)

func TestBadTraceSettingsNameTheirFlag(t *testing.T) {
	for want, cfg := range map[string]telemetry.TraceConfig{
		`--otlp-endpoint "127.0.0.1:4317"`: {Endpoint: "127.0.0.1:4317", Protocol: "grpc"},
		`--otlp-endpoint "localhost:4317"`: {Endpoint: "localhost:4317", Protocol: "grpc"},
		`--otlp-protocol is "thrift"`:      {Endpoint: "http://127.0.0.1:4317", Protocol: "thrift"},
		`--trace-ratio is 10`:              {Endpoint: "http://127.0.0.1:4317", Protocol: "grpc", Ratio: 10},
		`--trace-ratio is NaN`:             {Endpoint: "http://127.0.0.1:4317", Protocol: "grpc", Ratio: math.NaN()},
	} {
		if _, err := telemetry.NewTracer(t.Context(), cfg, "esb", "a", slog.Default()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
