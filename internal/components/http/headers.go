package httpbinding

import (
	"net/http"

	"golang.org/x/net/http/httpguts"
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
)

// first is Header.Get for a name that is already canonical.
func first(headers map[string][]string, name string) string {
	if values := headers[name]; len(values) > 0 {
		return values[0]
	}
	return ""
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
