package secure

import "github.com/prometheus/client_golang/prometheus"

// Refusals counts the callers that one way into the node turns away.
type Refusals struct{ *prometheus.CounterVec }

// NewRefusals returns the counter of "api", or of a component's inbounds.
func NewRefusals(entry string) Refusals {
	r := Refusals{prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "esbnode_auth_refusals_total", Help: "Requests that the API's tokens or an inbound's auth turned away.",
		ConstLabels: prometheus.Labels{"entry": entry},
	}, []string{"code"})}
	for _, code := range []string{"unauthenticated", "forbidden", "unavailable"} {
		r.WithLabelValues(code) // a rate misses the event that creates its series
	}
	return r
}

// Count takes the code unauthenticated, forbidden or unavailable.
func (r Refusals) Count(code string) { r.WithLabelValues(code).Inc() }
