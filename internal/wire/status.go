package wire

import (
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/esbnode/esbnode/pkg/nmr"
	esbnodev1 "github.com/esbnode/esbnode/proto/esbnode/v1"
)

// A status travels in trailers, of which many clients accept only 8 KiB. These sizes fit that once
// the text is percent-encoded, and the text and the failure together are in base64.
const (
	maxStatusText   = 512
	maxFailureBytes = 4096
	maxNameBytes    = 128
)

// Status returns a gRPC status of the given code, with the failure as its detail.
func Status(code codes.Code, failure *nmr.Failure) error {
	plain := status.New(code, shorten(failure.Error(), maxStatusText))
	detailed, err := plain.WithDetails(fit(FromFailure(failure)))
	if err != nil {
		return plain.Err()
	}
	return detailed.Err()
}

// StatusCode returns the gRPC code that stands for the failure.
func StatusCode(failure *nmr.Failure) codes.Code {
	if failure.Kind == nmr.KindFault {
		return codes.FailedPrecondition
	}
	switch failure.Code {
	case nmr.CodeInvalid:
		return codes.InvalidArgument
	case nmr.CodeNotFound:
		return codes.NotFound
	case nmr.CodeTooLarge, nmr.CodeTooDeep, nmr.CodeOverloaded:
		return codes.ResourceExhausted
	case nmr.CodeUnavailable:
		return codes.Unavailable
	case nmr.CodeOutcomeUnknown:
		return codes.Unknown
	case nmr.CodeDeadline:
		return codes.DeadlineExceeded
	case nmr.CodeCancelled:
		return codes.Canceled
	}
	return codes.Internal
}

// fit gives up the reply, then the detail, then the end of the message, until the failure is small enough.
func fit(failure *esbnodev1.Failure) *esbnodev1.Failure {
	failure.Code, failure.Service = shorten(failure.Code, maxNameBytes), shorten(failure.Service, maxNameBytes)
	if proto.Size(failure) > maxFailureBytes {
		failure.Reply = nil
	}
	if proto.Size(failure) > maxFailureBytes {
		failure.Detail = ""
	}
	if excess := proto.Size(failure) - maxFailureBytes; excess > 0 {
		failure.Message = shorten(failure.Message, len(failure.Message)-excess)
	}
	return failure
}

func shorten(text string, limit int) string {
	const mark = "..."
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit-len(mark)], "") + mark
}
