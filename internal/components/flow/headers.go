package flow

import (
	"maps"
	"net/http"
	"slices"
	"strings"
)

type headers = map[string][]string

// describesBody reports whether a header is true only of the body, or the status, that it came with.
func describesBody(name string) bool {
	return isOneOf(name, "Content-Type", "Content-Length", "Content-Encoding", "Content-Language", "Content-Location",
		"Content-Range", "Content-Disposition", "Content-MD5", "Content-Digest", "Repr-Digest", "Digest",
		"ETag", "Last-Modified", "Accept-Ranges", "Location")
}

// shapesReply reports whether a request header asks for a packed or a partial reply.
func shapesReply(name string) bool { return isOneOf(name, "Accept-Encoding", "Range", "If-Range") }

// isOneOf ignores case, since each protocol spells header names in its own way.
func isOneOf(name string, names ...string) bool {
	return slices.ContainsFunc(names, func(other string) bool {
		return len(name) == len(other) && strings.EqualFold(name, other)
	})
}

// without returns h less the unwanted headers, copying it only if it has any.
func without(h headers, unwanted func(name string) bool) headers {
	for name := range h {
		if unwanted(name) {
			rest := maps.Clone(h)
			maps.DeleteFunc(rest, func(name string, _ []string) bool { return unwanted(name) })
			return rest
		}
	}
	return h
}

// withEncoding returns h with the Content-Encoding of source, without which a packed body cannot be read.
func withEncoding(h, source headers) headers {
	for name, values := range source {
		if isOneOf(name, "Content-Encoding") {
			joined := headers{name: values}
			maps.Copy(joined, h)
			return joined
		}
	}
	return h
}

// overlay returns a copy of h in which each of the changes replaces its namesake. One without values removes it.
func overlay(h, changes headers) headers {
	result := make(headers, len(h)+len(changes))
	for name, values := range h {
		if _, changed := changes[http.CanonicalHeaderKey(name)]; !changed {
			result[name] = values
		}
	}
	for name, values := range changes {
		if len(values) > 0 {
			result[name] = values
		}
	}
	return result
}
