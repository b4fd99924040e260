// Package httpbinding is the http component. Its inbounds turn requests into
// exchanges, and its services turn exchanges into requests to a backend.
package httpbinding

import (
	"net/http"
	"sync/atomic"
	"time"

	"github.com/esbnode/esbnode/internal/components/auth"
	"github.com/esbnode/esbnode/internal/secure"
	"github.com/esbnode/esbnode/pkg/components"
	"github.com/esbnode/esbnode/pkg/nmr"
)

const (
	// maxHeldBytes bounds the request bodies that a node holds at once.
	maxHeldBytes = 256 << 20
	// maxTransferTime bounds a caller's upload, and again its reading of the response.
	maxTransferTime = time.Minute
)

// Binding is one node's http component, and the handler that serves its inbounds.
type Binding struct {
	// Refusals is for the node to export.
	Refusals secure.Refusals

	mounts       mounts
	transports   transports
	providers    auth.Providers
	plainText    atomic.Bool
	bodies       budget
	transferTime time.Duration
}

// New returns a binding with no inbounds. It starts nothing.
func New() *Binding {
	return &Binding{Refusals: secure.NewRefusals("http"), bodies: budget{limit: maxHeldBytes}, transferTime: maxTransferTime}
}

// Component describes the binding to a node.
func (b *Binding) Component() components.Component {
	inbound := components.Describe(
		"Accepts HTTP requests at a path of the node's HTTP listener.", b.deployInbound)
	inbound.Clash = clash
	service := components.Describe(
		"Sends each message to an HTTP backend, and replies with its response.", b.deployService)
	return components.Component{Name: "http", Service: service, Inbound: inbound}
}

// ServeHTTP hands a request to the started inbound that matches it.
func (b *Binding) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.ContentLength != 0 {
		// Set before routing, since the server also reads the bodies that we refuse.
		_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(b.transferTime))
	}
	// One stray byte, such as '|', would make net/url read every %2F as a slash.
	if escaped := escapeStrays(r.URL.RawPath, strayInPath); escaped != r.URL.RawPath {
		r = r.Clone(r.Context())
		r.URL.RawPath = escaped
	}
	b.route(&muxWriter{ResponseWriter: w, request: r}, r)
}

func (b *Binding) route(w *muxWriter, r *http.Request) {
	b.mounts.current().muxFor(r).ServeHTTP(w, r)
}

// muxWriter turns ServeMux's own refusals into problems. Inbounds write past it.
type muxWriter struct {
	http.ResponseWriter
	request *http.Request
	refused bool
}

func (w *muxWriter) WriteHeader(status int) {
	var refusal *nmr.Failure
	switch path := w.request.URL.EscapedPath(); status {
	case http.StatusNotFound:
		refusal = nmr.Errorf(nmr.CodeNotFound, "no inbound serves %.200s", path)
	case http.StatusMethodNotAllowed:
		refusal = nmr.Errorf(nmr.CodeInvalid, "%.200s takes %s, not %.20s", path, w.Header().Get("Allow"), w.request.Method)
	default:
		w.ResponseWriter.WriteHeader(status)
		return
	}
	w.refused = true
	_ = writeProblem(w.ResponseWriter, status, refusal)
}

func (w *muxWriter) Write(text []byte) (int, error) {
	if w.refused {
		return len(text), nil
	}
	return w.ResponseWriter.Write(text)
}
