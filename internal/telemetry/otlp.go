package telemetry

import (
	"context"
	"fmt"
	"log/slog"
	"net/url"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
)

// TraceConfig says where a node's spans go.
type TraceConfig struct {
	// Endpoint is the URL of an OTLP receiver. Without one, no span is recorded.
	Endpoint string
	// Protocol is "grpc" or "http".
	Protocol string
	// Ratio is the share that is recorded of the traces that begin here.
	Ratio float64
}

// NewTracer does not wait for the receiver, now or later.
func NewTracer(ctx context.Context, cfg TraceConfig, cluster, node string, log *slog.Logger) (Tracer, error) {
	if cfg.Endpoint == "" {
		return Tracer{}, nil
	}
	if !(cfg.Ratio >= 0 && cfg.Ratio <= 1) {
		return Tracer{}, fmt.Errorf("--trace-ratio is %v: use a share from 0 to 1", cfg.Ratio)
	}
	identity, err := resource.New(ctx, resource.WithAttributes(
		attribute.String("service.name", "esbnode"), attribute.String("service.namespace", cluster), attribute.String("service.instance.id", node),
	), resource.WithFromEnv())
	if err != nil {
		return Tracer{}, fmt.Errorf("OTEL_RESOURCE_ATTRIBUTES: %w", err)
	}
	exporter, err := newExporter(ctx, cfg)
	if err != nil {
		return Tracer{}, err
	}
	provider := sdktrace.NewTracerProvider(
		sdktrace.WithResource(identity),
		sdktrace.WithSampler(sdktrace.ParentBased(sdktrace.TraceIDRatioBased(cfg.Ratio))),
		sdktrace.WithBatcher(&loggingExporter{SpanExporter: exporter, log: log}),
	)
	return Tracer{provider, provider.Tracer("esbnode")}, nil
}

func newExporter(ctx context.Context, cfg TraceConfig) (sdktrace.SpanExporter, error) {
	endpoint, err := url.Parse(cfg.Endpoint)
	if err != nil || endpoint.Host == "" || endpoint.Scheme != "http" && endpoint.Scheme != "https" {
		return nil, fmt.Errorf("--otlp-endpoint %q is not a URL such as http://collector:4317", cfg.Endpoint)
	}
	switch strings.ToLower(cfg.Protocol) {
	case "grpc":
		return otlptracegrpc.New(ctx, otlptracegrpc.WithEndpointURL(endpoint.String()))
	case "http":
		if !strings.HasSuffix(endpoint.Path, "/v1/traces") {
			endpoint = endpoint.JoinPath("/v1/traces")
		}
		return otlptracehttp.New(ctx, otlptracehttp.WithEndpointURL(endpoint.String()))
	}
	return nil, fmt.Errorf("--otlp-protocol is %q: use grpc or http", cfg.Protocol)
}

// Close sends the spans that are left, for as long as ctx allows.
func (t Tracer) Close(ctx context.Context) {
	if t.provider != nil {
		_ = t.provider.Shutdown(ctx) // the exporter has logged why
	}
}

// loggingExporter puts an outage in the node's log, once, where the SDK would print each failure by itself.
type loggingExporter struct {
	sdktrace.SpanExporter
	log     *slog.Logger
	failing bool
}

func (e *loggingExporter) ExportSpans(ctx context.Context, spans []sdktrace.ReadOnlySpan) error {
	err := e.SpanExporter.ExportSpans(ctx, spans)
	if err != nil && !e.failing {
		e.log.Warn("cannot export spans; they are dropped until the receiver is back", "error", err)
	} else if err == nil && e.failing {
		e.log.Info("exporting spans again")
	}
	e.failing = err != nil
	return nil
}
