package nmr

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
)

// Kind tells a business answer from a failure to process.
type Kind string

const (
	// KindFault is the provider's business answer. It is never retried.
	KindFault Kind = "fault"
	// KindError is a failure to process, which another attempt may get past.
	KindError Kind = "error"
)

// The bus's codes. A provider may use these or its own.
const (
	// CodeNotFound means that nothing is deployed at the address.
	CodeNotFound = "not-found"
	// CodeInvalid means that the request is malformed.
	CodeInvalid = "invalid"
	// CodeTooLarge means that a message is past the size limit.
	CodeTooLarge = "too-large"
	// CodeTooDeep means that calls are nested, or sends chained, past the limit.
	CodeTooDeep = "too-deep"
	// CodeOverloaded means that the provider has no room now. It says nothing
	// about the message, so a send waits without using up its attempts.
	CodeOverloaded = "overloaded"
	// CodeUnavailable means that the provider or its backend is down. A send
	// waits for it to return without using up its attempts.
	CodeUnavailable = "unavailable"
	// CodeOutcomeUnknown means that the request may or may not have had its effect.
	CodeOutcomeUnknown = "outcome-unknown"
	// CodeDeadline means that time ran out.
	CodeDeadline = "deadline"
	// CodeCancelled means that the consumer stopped waiting.
	CodeCancelled = "cancelled"
	// CodeIllegalMove means that one side did what the pattern does not allow.
	CodeIllegalMove = "illegal-move"
	// CodeInternal is any other error.
	CodeInternal = "internal"
)

// A failure's code, message and detail are cut to this, so that it always fits a record.
const maxFailureText = 64 << 10

// Failure is a fault or an error. Every error that this package returns from an
// exchange is one.
type Failure struct {
	Kind    Kind   `json:"kind"`
	Code    string `json:"code"`
	Message string `json:"message"`
	// Service is where the failure arose. The router fills it in.
	Service string `json:"service,omitempty"`
	// Detail is any JSON value of up to 64 KiB.
	Detail json.RawMessage `json:"detail,omitempty"`
	// Reply is the provider's own form of the failure, such as a backend's HTTP
	// response, for a binding to pass on unchanged.
	Reply *Message `json:"-"`
	// Refused is set by a provider that did nothing with the request, so that
	// the bus may try another endpoint. Consumers never see it set.
	Refused bool `json:"-"`
	// Crashed is set by a provider that handed the request to a process which then
	// went down or froze. Another message may have been the cause, so that uses up
	// none of a send's attempts. Consumers never see it set.
	Crashed bool `json:"-"`
}

// Faultf makes a fault.
func Faultf(code, format string, args ...any) *Failure {
	return &Failure{Kind: KindFault, Code: code, Message: fmt.Sprintf(format, args...)}
}

// Errorf makes an error.
func Errorf(code, format string, args ...any) *Failure {
	return &Failure{Kind: KindError, Code: code, Message: fmt.Sprintf(format, args...)}
}

func (f *Failure) Error() string {
	if f.Service == "" {
		return fmt.Sprintf("%s %s: %s", f.Kind, f.Code, f.Message)
	}
	return fmt.Sprintf("%s %s in %s: %s", f.Kind, f.Code, f.Service, f.Message)
}

// Is lets errors.Is recognise the context's two errors by their codes.
func (f *Failure) Is(target error) bool {
	return f.Kind == KindError && (f.Code == CodeDeadline && target == context.DeadlineExceeded ||
		f.Code == CodeCancelled && target == context.Canceled)
}

// AsFailure returns err in the form that crosses the bus, as a copy that the
// caller may change. It returns nil for nil.
func AsFailure(err error) *Failure {
	if err == nil {
		return nil
	}
	failure := Failure{Message: err.Error()}
	if given, ok := errors.AsType[*Failure](err); ok {
		failure = *given
	} else if errors.Is(err, context.DeadlineExceeded) {
		failure.Code = CodeDeadline
		failure.Message = strings.Replace(failure.Message, context.DeadlineExceeded.Error(), "no answer in time", 1)
	} else if errors.Is(err, context.Canceled) {
		failure.Code = CodeCancelled
		failure.Message = strings.Replace(failure.Message, context.Canceled.Error(), "the caller stopped waiting", 1)
	}
	if failure.Kind != KindFault {
		failure.Kind = KindError
	}
	failure.Code = boundedText(cmp.Or(failure.Code, CodeInternal))
	failure.Message = boundedText(failure.Message)
	failure.Service = boundedText(failure.Service)
	if detail := failure.Detail; len(detail) > maxFailureText || len(detail) > 0 && !json.Valid(detail) {
		failure.Detail, _ = json.Marshal(boundedText(string(detail[:min(len(detail), maxFailureText/8)])))
	}
	return &failure
}

func boundedText(text string) string {
	return strings.ToValidUTF8(text[:min(len(text), maxFailureText)], "?")
}
