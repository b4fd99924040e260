package httpbinding

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/esbnode/esbnode/internal/expr"
	"github.com/esbnode/esbnode/internal/reserved"
	"github.com/esbnode/esbnode/pkg/nmr"
)

// placeholder is a {name}. Like a wildcard of ServeMux, the name is a Go identifier.
var placeholder = regexp.MustCompile(`\{([\pL_][\pL\p{Nd}_]*)\}`)

// target is a service's url, ready to be filled in from a message. Any part of
// the url may have come from a secret, so no error here quotes one.
type target struct {
	// origin has the scheme, the host, any credentials and the url's own query.
	origin url.URL
	// The escaped path is texts[0], a value for names[0], texts[1], and so on.
	texts, names []string

	params map[string]*expr.Expr
	query  []queryValue
}

type queryValue struct {
	escapedName string
	value       *expr.Expr
}

// parseTarget looks for placeholders in the path alone, so that a message can
// never choose the host, and braces in a password or a query stay as they are.
func parseTarget(text string) (*target, error) {
	text = strings.TrimSpace(text)
	if strings.Contains(text, "#") {
		return nil, errors.New("the url has a fragment, which is never sent: write a literal # as %23")
	}
	text, query, _ := strings.Cut(text, "?")
	scheme, rest, _ := strings.Cut(text, "://")
	if scheme = strings.ToLower(scheme); scheme != "http" && scheme != "https" {
		return nil, errors.New("the url must start with http:// or https://")
	}
	authority, _, _ := strings.Cut(rest, "/")
	origin, err := url.Parse(scheme + "://" + escapeStrays(authority, func(c byte) bool { return c == '{' || c == '}' }))
	if err != nil || origin.Hostname() == "" {
		return nil, errors.New("the url needs a valid host, port and credentials; a {name} may stand only in its path")
	}
	origin.RawQuery = escapeStrays(query, strayInQuery)

	t, path := &target{origin: *origin}, rest[len(authority):]
	for _, literal := range placeholder.Split(path, -1) {
		if _, err := url.PathUnescape(literal); err != nil {
			return nil, errors.New("the url's path has a % that starts no escape: write it as %25")
		}
		t.texts = append(t.texts, escapeStrays(literal, strayInPath))
	}
	for _, match := range placeholder.FindAllStringSubmatch(path, -1) {
		t.names = append(t.names, match[1])
	}
	return t, nil
}

func newTarget(s serviceSettings) (*target, error) {
	t, err := parseTarget(s.URL)
	if err != nil {
		return nil, err
	}
	t.params = make(map[string]*expr.Expr, len(s.Params))
	for name, value := range s.Params {
		if !slices.Contains(t.names, name) {
			return nil, fmt.Errorf("params: the url's path has no {%s}", name)
		}
		if t.params[name], err = value.Compile(); err != nil {
			return nil, fmt.Errorf("params: %s: %w", name, err)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(s.Query)) {
		value, err := s.Query[name].Compile()
		if err != nil {
			return nil, fmt.Errorf("query: %s: %w", name, err)
		}
		t.query = append(t.query, queryValue{escapeQuery(name), value})
	}
	return t, nil
}

// resolve returns the URL for one message.
func (s *service) resolve(ctx context.Context, in *nmr.Message) (*url.URL, error) {
	t := s.target
	var scope *expr.Scope
	if len(t.params)+len(t.query) > 0 {
		scope = expr.NewScope(in)
		scope.MaxBytes = s.limit
	}
	path, err := t.fillPath(ctx, in, scope)
	if err != nil {
		return nil, err
	}
	resolved := t.origin
	resolved.User = nil
	if resolved.RawQuery, err = t.fillQuery(ctx, scope); err != nil {
		return nil, err
	}
	if s.passthrough {
		if path, err = withRest(path, in); err != nil {
			return nil, err
		}
		resolved.RawQuery = joinQuery(resolved.RawQuery, escapeStrays(in.Properties.Text(reserved.HTTPQuery), strayInQuery))
	}
	resolved.Path, _ = url.PathUnescape(path) // every part is known to be well escaped
	resolved.RawPath = path
	return &resolved, nil
}

func (t *target) fillPath(ctx context.Context, in *nmr.Message, scope *expr.Scope) (path string, err error) {
	path = t.texts[0]
	for i, name := range t.names {
		// A name that only the url knows may be a piece of a secret.
		value, label := in.Properties.Text(reserved.HTTPParam+name), ""
		if param := t.params[name]; param != nil {
			if value, err = param.Text(ctx, scope); err != nil {
				return "", err
			}
			label = " ({" + name + "})"
		}
		switch {
		case value == "":
			return "", nmr.Faultf(nmr.CodeInvalid,
				"parameter %d%s of the url's path has no value: it needs one from params or from the inbound's path", i+1, label)
		case value == "." || climbs(value):
			return "", nmr.Faultf(nmr.CodeInvalid,
				"parameter %d%s of the url's path cannot be %.100q, which would lead to another path", i+1, label, value)
		}
		path += url.PathEscape(value) + t.texts[i+1]
	}
	return path, nil
}

// fillQuery leaves out a null, and repeats the name for each item of an array.
func (t *target) fillQuery(ctx context.Context, scope *expr.Scope) (string, error) {
	if len(t.query) == 0 {
		return t.origin.RawQuery, nil
	}
	var query strings.Builder
	query.WriteString(t.origin.RawQuery)
	for _, field := range t.query {
		result, err := field.value.Eval(ctx, scope)
		if err != nil {
			return "", err
		}
		items, isArray := result.([]any)
		if !isArray {
			items = []any{result}
		}
		for _, item := range items {
			if item == nil {
				continue
			}
			text, isText := item.(string)
			if !isText {
				text = string(expr.Encode(item))
			}
			if query.Len() > 0 {
				query.WriteByte('&')
			}
			query.WriteString(field.escapedName + "=" + escapeQuery(text))
			if query.Len() > nmr.MaxMetadataBytes {
				return "", nmr.Faultf(nmr.CodeTooLarge, "the query is past the limit of %d bytes", nmr.MaxMetadataBytes)
			}
		}
	}
	return query.String(), nil
}

// withRest appends what followed a prefix inbound's own path.
func withRest(path string, in *nmr.Message) (string, error) {
	if _, found := in.Properties[reserved.HTTPRest]; !found {
		return path, nil
	}
	rest := escapeStrays(in.Properties.Text(reserved.HTTPRest), strayInPath)
	if plain, err := url.PathUnescape(rest); err != nil || climbs(plain) {
		return "", nmr.Faultf(nmr.CodeInvalid, "the path %.200q has a .. segment or a bad escape", rest)
	}
	return strings.TrimSuffix(path, "/") + "/" + rest, nil
}

func joinQuery(a, b string) string {
	if a == "" || b == "" {
		return a + b
	}
	return a + "&" + b
}
