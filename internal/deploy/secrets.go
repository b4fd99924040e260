package deploy

import (
	"bytes"
	"context"
	"encoding/json"
	"log/slog"
	"net/url"
	"slices"
	"strings"

	"github.com/esbnode/esbnode/pkg/nmr"
)

// secrets are the values that went into one unit's settings, in each spelling that an error may quote.
type secrets []string

func spellings(values []string) (all secrets) {
	for _, value := range values {
		quoted, _ := json.Marshal(value)
		all = append(all, value, url.QueryEscape(value), url.PathEscape(value), string(quoted[1:len(quoted)-1]))
	}
	// The longest goes first, in case one holds another.
	slices.SortFunc(all, func(a, b string) int { return len(b) - len(a) })
	return all
}

func (s secrets) hide(text string) string {
	for _, secret := range s {
		text = strings.ReplaceAll(text, secret, "[secret]")
	}
	return text
}

// redact returns the error without the secrets, since errors reach callers, logs and dead letters.
func (s secrets) redact(err error) error {
	if err == nil || len(s) == 0 {
		return err
	}
	failure := nmr.AsFailure(err)
	failure.Message = s.hide(failure.Message)
	for _, secret := range s {
		if bytes.Contains(failure.Detail, []byte(secret)) {
			failure.Detail = nil
		}
		if failure.Reply != nil && bytes.Contains(failure.Reply.Body, []byte(secret)) {
			failure.Reply = nil
		}
	}
	return failure
}

func (s secrets) guard(serve nmr.Handler) nmr.Handler {
	if len(s) == 0 {
		return serve
	}
	return func(ctx context.Context, x *nmr.Exchange) (*nmr.Message, error) {
		out, err := serve(ctx, x)
		return out, s.redact(err)
	}
}

// discreet is a unit's log, without its secrets.
type discreet struct {
	slog.Handler
	secrets secrets
}

func (d discreet) Handle(ctx context.Context, record slog.Record) error {
	clean := slog.NewRecord(record.Time, record.Level, d.secrets.hide(record.Message), record.PC)
	record.Attrs(func(attr slog.Attr) bool {
		clean.AddAttrs(d.clean(attr))
		return true
	})
	return d.Handler.Handle(ctx, clean)
}

func (d discreet) clean(attr slog.Attr) slog.Attr {
	if text := attr.Value.Resolve().String(); d.secrets.hide(text) != text {
		return slog.String(attr.Key, d.secrets.hide(text))
	}
	return attr
}

func (d discreet) WithAttrs(attrs []slog.Attr) slog.Handler {
	for _, attr := range attrs {
		d.Handler = d.Handler.WithAttrs([]slog.Attr{d.clean(attr)})
	}
	return d
}

func (d discreet) WithGroup(name string) slog.Handler {
	return discreet{d.Handler.WithGroup(name), d.secrets}
}
