package grpcbinding

import (
	"encoding/base64"
	"maps"
	"slices"
	"strings"

	"google.golang.org/grpc/metadata"

	"github.com/esbnode/esbnode/pkg/nmr"
)

const (
	keyID            = "esb-id"
	keyNode          = "esb-node"
	keyKey           = "esb-key"
	keyIdempotency   = "idempotency-key"
	keyAuthorization = "authorization"
	keyTraceparent   = "traceparent"
	keyTracestate    = "tracestate"
	// trailerPrefix marks the headers of a reply that are trailers.
	trailerPrefix = "grpc-trailer-"
	binarySuffix  = "-bin"
)

type headers = map[string][]string

// crosses reports whether a lower-case name is valid, and describes the call and not one hop or the body's form.
func crosses(key string) bool {
	switch key {
	case "", "content-type", "content-length", "content-encoding", "accept-encoding", "user-agent", "host", "esb-properties",
		"te", "trailer", "connection", "proxy-connection", "keep-alive", "transfer-encoding", "upgrade", "expect",
		"proxy-authenticate", "proxy-authorization",
		"grpc-timeout", "grpc-encoding", "grpc-accept-encoding", "grpc-message-type", "grpc-previous-rpc-attempts",
		"grpc-status", "grpc-message", "grpc-status-details-bin":
		return false
	}
	return !strings.ContainsFunc(key, func(c rune) bool {
		return (c < 'a' || c > 'z') && (c < '0' || c > '9') && c != '-' && c != '_' && c != '.'
	})
}

// endToEnd returns the metadata that crosses.
func endToEnd(md metadata.MD) metadata.MD {
	kept := metadata.MD{}
	for key, values := range md {
		if crosses(key) {
			kept[key] = values
		}
	}
	return kept
}

// toHeaders puts binary values in base64, so that they are safe in HTTP and in JSON.
func toHeaders(header, trailer metadata.MD) headers {
	h := make(headers, len(header)+len(trailer))
	add := func(prefix string, md metadata.MD) {
		for key, values := range md {
			if !crosses(key) {
				continue
			}
			for _, value := range values {
				if strings.HasSuffix(key, binarySuffix) {
					value = base64.StdEncoding.EncodeToString([]byte(value))
				}
				h[prefix+key] = append(h[prefix+key], value)
			}
		}
	}
	add("", header)
	add(trailerPrefix, trailer)
	return h
}

// toMetadata is the inverse of toHeaders. It leaves out what gRPC cannot carry.
func toMetadata(h headers) (header, trailer metadata.MD) {
	header, trailer = metadata.MD{}, metadata.MD{}
	for _, name := range slices.Sorted(maps.Keys(h)) {
		md := header
		key, trails := strings.CutPrefix(strings.ToLower(name), trailerPrefix)
		if trails {
			md = trailer
		}
		if !crosses(key) {
			continue
		}
		for _, value := range h[name] {
			if values := appendValue(md[key], key, value); values != nil {
				md[key] = values
			}
		}
	}
	return header, trailer
}

// setTrace makes the backend's span a child of the attempt's.
func setTrace(md metadata.MD, trace nmr.Trace) {
	if trace.Parent == "" {
		return
	}
	md[keyTraceparent] = []string{trace.Parent}
	if delete(md, keyTracestate); trace.State != "" {
		md[keyTracestate] = []string{trace.State}
	}
}

// appendValue adds a header's value in the form that metadata has, if it has one.
func appendValue(values []string, key, value string) []string {
	if !strings.HasSuffix(key, binarySuffix) {
		if strings.ContainsFunc(value, func(c rune) bool { return c < ' ' || c > '~' }) {
			return values
		}
		return append(values, value)
	}
	// HTTP may join repeated values with commas.
	for part := range strings.SplitSeq(value, ",") {
		if data, err := fromBase64(strings.TrimSpace(part)); err == nil {
			values = append(values, string(data))
		}
	}
	return values
}

// fromBase64 reads text with or without padding.
func fromBase64(text string) ([]byte, error) {
	return base64.RawStdEncoding.DecodeString(strings.TrimRight(text, "="))
}

func first(values []string) string {
	if len(values) == 0 {
		return ""
	}
	return values[0]
}
