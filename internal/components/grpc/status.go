package grpcbinding

import (
	"cmp"
	"encoding/json"
	"strconv"
	"strings"

	"google.golang.org/genproto/googleapis/rpc/code"
	statuspb "google.golang.org/genproto/googleapis/rpc/status"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/esbnode/esbnode/internal/wire"
	"github.com/esbnode/esbnode/pkg/nmr"
)

const (
	// codePrefix and a status's name make the code of a backend's failure.
	codePrefix = "grpc-"
	// statusType is the content type of a failure's reply whose body is the backend's status.
	statusType = protobufType + "; proto=google.rpc.Status"
)

// nameOf returns a name like NOT_FOUND, or the number of a code that has none.
func nameOf(c codes.Code) string { return code.Code(c).String() }

func failureCode(c codes.Code) string {
	return codePrefix + strings.ReplaceAll(strings.ToLower(nameOf(c)), "_", "-")
}

// failureOf says what a backend's status means to the bus.
func failureOf(st *status.Status, callersCredentials bool, known types) *nmr.Failure {
	failure := nmr.Errorf(failureCode(st.Code()), "%s",
		strings.TrimSuffix("the backend answered "+nameOf(st.Code())+": "+st.Message(), ": "))
	failure.Detail = detailOf(st, known)
	switch st.Code() {
	case codes.InvalidArgument, codes.NotFound, codes.AlreadyExists, codes.PermissionDenied,
		codes.FailedPrecondition, codes.OutOfRange, codes.Unimplemented:
		failure.Kind = nmr.KindFault
	case codes.Unauthenticated:
		// Sends wait for the service's own credentials to be mended, but one
		// caller's bad token must not open the breaker for all.
		if callersCredentials {
			failure.Kind = nmr.KindFault
		} else {
			failure.Code = nmr.CodeUnavailable
		}
	case codes.Unavailable:
		failure.Code = nmr.CodeUnavailable
	case codes.DeadlineExceeded:
		failure.Code = nmr.CodeDeadline
	case codes.ResourceExhausted:
		if failure.Code = nmr.CodeOverloaded; refusesSize(st) {
			failure.Code = nmr.CodeTooLarge
		}
	}
	return failure
}

// refusesSize recognises the words of the common gRPC libraries, which give a message
// that is too large the code of a server that is busy. No wait would mend it.
func refusesSize(st *status.Status) bool {
	return strings.Contains(st.Message(), "larger than max") || strings.Contains(st.Message(), "exceeds maximum size") ||
		strings.Contains(st.Message(), "exceeds the maximum configured message size")
}

// detailOf writes the details whose types are known as JSON, so that a flow can look into them.
func detailOf(st *status.Status, known types) json.RawMessage {
	detail := struct {
		Status  string            `json:"status"`
		Details []json.RawMessage `json:"details,omitempty"`
	}{Status: nameOf(st.Code())}
	for _, packed := range st.Proto().GetDetails() {
		text, err := known.marshalJSON(packed)
		if err != nil {
			text, _ = json.Marshal(map[string]any{"@type": packed.GetTypeUrl(), "value": packed.GetValue()})
		}
		detail.Details = append(detail.Details, text)
	}
	text, _ := json.Marshal(detail) // none of these can fail to marshal
	return text
}

// statusReply is the backend's own form of a failure, for a gRPC inbound to pass on.
func statusReply(st *status.Status, h headers) *nmr.Message {
	whole := st.Proto()
	whole.Message = strings.ToValidUTF8(whole.Message, "\uFFFD")
	body, _ := proto.Marshal(whole) // only bad UTF-8 could fail
	return &nmr.Message{ContentType: statusType, Body: body, Headers: h}
}

// asStatus returns what a caller is told: the backend's own status if there is one.
func asStatus(err error) error {
	if _, isStatus := status.FromError(err); isStatus {
		return err
	}
	failure := nmr.AsFailure(err)
	if reply := failure.Reply; reply != nil && reply.ContentType == statusType {
		var whole statuspb.Status
		if proto.Unmarshal(reply.Body, &whole) == nil && whole.Code != int32(codes.OK) {
			return status.ErrorProto(&whole)
		}
	}
	failure.Reply = nil
	return wire.Status(cmp.Or(fittingCode(failure.Code), wire.StatusCode(failure)), failure)
}

// fittingCode returns OK where a failure's code says no more than its kind does.
func fittingCode(failure string) codes.Code {
	if name, found := strings.CutPrefix(failure, codePrefix); found {
		return codes.Code(code.Code_value[strings.ReplaceAll(strings.ToUpper(name), "-", "_")])
	}
	if digits, found := strings.CutPrefix(failure, "http-"); found {
		switch number, _ := strconv.Atoi(digits); number {
		case 400, 422:
			return codes.InvalidArgument
		case 403:
			return codes.PermissionDenied
		case 404, 410:
			return codes.NotFound
		case 405, 501:
			return codes.Unimplemented
		case 408:
			return codes.DeadlineExceeded
		case 409:
			return codes.Aborted
		case 413:
			return codes.ResourceExhausted
		}
	}
	switch failure {
	case nmr.CodeInvalid:
		return codes.InvalidArgument
	case nmr.CodeNotFound:
		return codes.NotFound
	case nmr.CodeTooLarge:
		return codes.ResourceExhausted
	}
	return codes.OK
}
