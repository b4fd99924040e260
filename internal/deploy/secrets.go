package deploy

import (
	"bytes"
	"context"
	"encoding/json"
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

// redact returns the error without the secrets, since errors reach callers, logs and dead letters.
func (s secrets) redact(err error) error {
	if err == nil || len(s) == 0 {
		return err
	}
	failure := nmr.AsFailure(err)
	for _, secret := range s {
		failure.Message = strings.ReplaceAll(failure.Message, secret, "[secret]")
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
