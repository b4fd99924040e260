package httpbinding

import (
	"net/http"

	"golang.org/x/net/http/httpguts"

	"github.com/esbnode/esbnode/pkg/nmr"
)

const (
	headerID             = "Esb-Id"
	headerNode           = "Esb-Node"
	headerKey            = "Esb-Key"
	headerProperties     = "Esb-Properties"
	headerIdempotencyKey = "Idempotency-Key"
	headerAuthorization  = "Authorization"
	headerContentType    = "Content-Type"
	headerContentLength  = "Content-Length"
	headerEncoding       = "Content-Encoding"
	headerTraceparent    = "Traceparent"
	headerTracestate     = "Tracestate"
)

// first is Header.Get for a name that is already canonical.
func first(headers map[string][]string, name string) string {
	if values := headers[name]; len(values) > 0 {
		return values[0]
	}
	return ""
}

// setTrace makes the backend's span a child of the attempt's. Headers that already say so stay as they came.
func setTrace(headers http.Header, trace nmr.Trace) {
	if trace.Parent == "" || trace.Parent == first(headers, headerTraceparent) {
		return
	}
	headers[headerTraceparent] = []string{trace.Parent}
	if delete(headers, headerTracestate); trace.State != "" {
		headers[headerTracestate] = []string{trace.State}
	}
}

// belongsToHop reports whether a header describes one connection or its framing.
func belongsToHop(canonical string) bool {
	switch canonical {
	case "Connection", "Proxy-Connection", "Keep-Alive", "Proxy-Authenticate", "Proxy-Authorization",
		"Te", "Trailer", "Transfer-Encoding", "Upgrade", "Expect", headerContentLength:
		return true
	}
	return false
}

// copyEndToEnd copies the headers that cross a proxy, sharing their values. It
// leaves out the content type, which a message has in a field of its own.
func copyEndToEnd(to http.Header, from map[string][]string) {
	connection := from["Connection"]
	for name, values := range from {
		name = http.CanonicalHeaderKey(name)
		if name != headerContentType && !belongsToHop(name) && !httpguts.HeaderValuesContainsToken(connection, name) {
			to[name] = values
		}
	}
}
