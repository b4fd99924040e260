package httpbinding

import (
	"fmt"
	"net/http"
	"strings"
)

// register returns as an error what ServeMux reports by panicking.
func register(mux *http.ServeMux, pattern string, handler http.Handler) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
	}()
	mux.Handle(pattern, handler)
	return nil
}

// muxOf returns a mux that is good only for asking which pattern matches.
func muxOf(patterns ...string) (*http.ServeMux, error) {
	mux := http.NewServeMux()
	for _, pattern := range patterns {
		if err := register(mux, pattern, http.NotFoundHandler()); err != nil {
			return nil, err
		}
	}
	return mux, nil
}

// clash reports whether ServeMux would refuse the two patterns together.
func clash(a, b string) bool {
	if plainlyApart(a, b) {
		return false
	}
	_, err := muxOf(a, b)
	return err != nil
}

// plainlyApart reports whether the paths have different literals in one place.
func plainlyApart(a, b string) bool {
	_, a, _ = strings.Cut(a, "/")
	_, b, _ = strings.Cut(b, "/")
	for a != "" && b != "" {
		var inA, inB string
		inA, a, _ = strings.Cut(a, "/")
		inB, b, _ = strings.Cut(b, "/")
		if inA != inB && isPlainLiteral(inA) && isPlainLiteral(inB) {
			return true
		}
	}
	return false
}

func isPlainLiteral(segment string) bool {
	return !strings.HasPrefix(segment, "{") && !strings.Contains(segment, "%")
}

// wildcards lists the names in a valid path pattern.
func wildcards(path string) (names []string) {
	for segment := range strings.SplitSeq(path, "/") {
		if strings.HasPrefix(segment, "{") && segment != "{$}" {
			names = append(names, strings.Trim(segment, "{.}"))
		}
	}
	return names
}

// prefixDepth counts the slashes before the open end of a path pattern. It is 0
// for a pattern that has none.
func prefixDepth(path string) int {
	if strings.HasSuffix(path, "/") || strings.HasSuffix(path, "...}") {
		return strings.Count(path, "/")
	}
	return 0
}

func afterSlashes(path string, slashes int) string {
	for range slashes {
		_, path, _ = strings.Cut(path, "/")
	}
	return path
}
