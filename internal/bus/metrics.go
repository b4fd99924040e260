package bus

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/esbnode/esbnode/pkg/nmr"
)

type metrics struct {
	exchanges, refused, retries, deadLetters, dropped *prometheus.CounterVec
	duration                                          *prometheus.HistogramVec
	accepted, forwarded, cutOff, undecodable          prometheus.Counter
}

func newMetrics(registerer prometheus.Registerer, endpoints *hosted) *metrics {
	auto := promauto.With(registerer)
	counters := func(name, help string, labels ...string) *prometheus.CounterVec {
		return auto.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	counter := func(name, help string) prometheus.Counter { return counters(name, help).WithLabelValues() }
	registerer.MustRegister(openBreakers{endpoints, prometheus.NewDesc("esbnode_breaker_open",
		"1 for each service whose circuit breaker is open on this node.", []string{"service"}, nil)})
	return &metrics{
		exchanges: counters("esbnode_exchanges_total",
			"Attempts that this node's endpoints served.", "service", "kind", "outcome"),
		duration: auto.NewHistogramVec(prometheus.HistogramOpts{
			Name: "esbnode_exchange_duration_seconds", Help: "How long this node's endpoints took over an attempt.",
			Buckets: []float64{.0001, .001, .005, .025, .1, .25, 1, 2.5, 10, 30},
		}, []string{"service"}),
		refused:     counters("esbnode_calls_refused_total", "Calls that an endpoint turned away untouched.", "service", "reason"),
		retries:     counters("esbnode_retries_total", "Calls and sends that were tried again after an error.", "service"),
		deadLetters: counters("esbnode_dead_letters_total", "Sends that this node gave up.", "service"),
		dropped:     counters("esbnode_records_dropped_total", "Calls and replies that came too late, twice or unreadable.", "reason"),
		accepted:    counter("esbnode_sends_accepted_total", "Sends that this node stored and acknowledged."),
		forwarded:   counter("esbnode_sends_forwarded_total", "Sends that this node moved from one queue to another."),
		cutOff:      counter("esbnode_calls_cut_off_total", "Calls that were waiting on a node when it went away."),
		undecodable: counter("esbnode_undecodable_records_total", "Queue records that were set aside among the dead letters."),
	}
}

// meters are one endpoint's, looked up once.
type meters struct {
	calls, sends outcomes
	duration     prometheus.Observer
}

type outcomes struct{ ok, fault, failed prometheus.Counter }

func (m *metrics) of(service string) *meters {
	of := func(kind string) outcomes {
		return outcomes{
			ok:     m.exchanges.WithLabelValues(service, kind, "ok"),
			fault:  m.exchanges.WithLabelValues(service, kind, "fault"),
			failed: m.exchanges.WithLabelValues(service, kind, "error"),
		}
	}
	return &meters{calls: of("call"), sends: of("send"), duration: m.duration.WithLabelValues(service)}
}

// forget drops the series of a service that has left the node.
func (m *metrics) forget(service string) {
	labels := prometheus.Labels{"service": service}
	for _, vector := range []*prometheus.MetricVec{m.exchanges.MetricVec, m.refused.MetricVec, m.retries.MetricVec, m.duration.MetricVec} {
		vector.DeletePartialMatch(labels)
	}
}

func (m *meters) record(kind *outcomes, failure *nmr.Failure, took time.Duration) {
	m.duration.Observe(took.Seconds())
	switch {
	case failure == nil:
		kind.ok.Inc()
	case failure.Kind == nmr.KindFault:
		kind.fault.Inc()
	default:
		kind.failed.Inc()
	}
}

type openBreakers struct {
	hosted *hosted
	desc   *prometheus.Desc
}

func (c openBreakers) Describe(descs chan<- *prometheus.Desc) { descs <- c.desc }

func (c openBreakers) Collect(metrics chan<- prometheus.Metric) {
	c.hosted.mu.RLock()
	defer c.hosted.mu.RUnlock()
	for service, e := range c.hosted.endpoints {
		if e.breaker.open.Load() {
			metrics <- prometheus.MustNewConstMetric(c.desc, prometheus.GaugeValue, 1, service)
		}
	}
}
