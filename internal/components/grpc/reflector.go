package grpcbinding

import (
	"context"
	"errors"
	"io"
	"sync/atomic"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	reflectionpb "google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/grpc/reflection/grpc_reflection_v1alpha"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/esbnode/esbnode/internal/components/auth"
	"github.com/esbnode/esbnode/pkg/nmr"
)

const (
	maxReflectedBytes = 16 << 20
	// minReflectedAge keeps a run of bad requests from asking the backend once each.
	minReflectedAge = time.Second
)

// reflector keeps a service's schema, as the backend's reflection gives it.
type reflector struct {
	backend  *connection
	service  protoreflect.FullName
	metadata metadata.MD
	oauth2   *auth.Client
	minAge   time.Duration
	// turn is held by the one call that asks.
	turn   chan struct{}
	latest atomic.Pointer[reflected]
}

type reflected struct {
	*schema
	at time.Time
	// changes is the connection's count at that time.
	changes uint64
}

func newReflector(backend *connection, service protoreflect.FullName, md metadata.MD, oauth2 *auth.Client) *reflector {
	return &reflector{backend: backend, service: service, metadata: md, oauth2: oauth2, minAge: minReflectedAge, turn: make(chan struct{}, 1)}
}

// doubt makes the next call ask again, unless the schema is new.
func (r *reflector) doubt() {
	if latest := r.latest.Load(); latest != nil && time.Since(latest.at) >= r.minAge {
		r.latest.CompareAndSwap(latest, nil)
	}
}

func (r *reflector) current() *schema {
	if latest := r.latest.Load(); latest != nil && latest.changes == r.backend.changes.Load() {
		return latest.schema
	}
	return nil
}

func (r *reflector) schema(ctx context.Context) (*schema, error) {
	if known := r.current(); known != nil {
		return known, nil
	}
	select {
	case r.turn <- struct{}{}:
		defer func() { <-r.turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if known := r.current(); known != nil {
		return known, nil
	}
	token, err := r.oauth2.Token(ctx)
	if err != nil {
		return nil, err
	}
	md := bearing(r.metadata, token)
	set, err := r.fetch(ctx, reflectionpb.ServerReflection_ServerReflectionInfo_FullMethodName, md)
	if status.Code(err) == codes.Unimplemented {
		// The two versions differ only in name.
		set, err = r.fetch(ctx, grpc_reflection_v1alpha.ServerReflection_ServerReflectionInfo_FullMethodName, md)
	}
	if err != nil {
		dropIfRefused(token, err)
		return nil, token.Hide(reflectionFailure(err))
	}
	files, err := set.link()
	var known *schema
	if err == nil {
		known, err = newSchema(files, r.service)
	}
	if err != nil {
		return nil, unusable("%v", err)
	}
	r.latest.Store(&reflected{known, time.Now(), r.backend.changes.Load()})
	return known, nil
}

// fetch asks for the service's file, and then for each import that did not come with it.
func (r *reflector) fetch(ctx context.Context, method string, md metadata.MD) (fileSet, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	rpc, err := r.backend.begin(ctx, method, md, true, maxReflectedBytes)
	if err != nil {
		return nil, err
	}
	set, size := fileSet{}, 0
	question := &reflectionpb.ServerReflectionRequest{
		MessageRequest: &reflectionpb.ServerReflectionRequest_FileContainingSymbol{FileContainingSymbol: string(r.service)},
	}
	for {
		answer, err := ask(rpc, question)
		if err != nil {
			return nil, err
		}
		if answer.GetErrorResponse() != nil && len(set) == 0 {
			return nil, r.unknownService(rpc)
		}
		for _, data := range answer.GetFileDescriptorResponse().GetFileDescriptorProto() {
			file := &descriptorpb.FileDescriptorProto{}
			if size += len(data); size > maxReflectedBytes {
				return nil, unusable("its descriptors are past the limit of %d bytes", maxReflectedBytes)
			} else if err := proto.Unmarshal(data, file); err != nil {
				return nil, unusable("%s", protoCause(err))
			}
			set[file.GetName()] = file
		}
		if asked := question.GetFileByFilename(); asked != "" && set[asked] == nil {
			return nil, unusable("it lacks the import %q", asked)
		}
		next := set.lacking()
		if next == "" {
			return set, nil
		}
		question = &reflectionpb.ServerReflectionRequest{MessageRequest: &reflectionpb.ServerReflectionRequest_FileByFilename{FileByFilename: next}}
	}
}

func ask(rpc *call, question *reflectionpb.ServerReflectionRequest) (*reflectionpb.ServerReflectionResponse, error) {
	_ = rpc.SendMsg(question) // RecvMsg says what went wrong
	answer := &reflectionpb.ServerReflectionResponse{}
	if err := rpc.RecvMsg(answer); errors.Is(err, io.EOF) {
		return nil, unusable("it ended without an answer")
	} else if err != nil {
		return nil, rpc.explain(err)
	}
	return answer, nil
}

func (r *reflector) unknownService(rpc *call) error {
	answer, err := ask(rpc, &reflectionpb.ServerReflectionRequest{MessageRequest: &reflectionpb.ServerReflectionRequest_ListServices{}})
	if err != nil {
		return err
	}
	var names []string
	for _, service := range answer.GetListServicesResponse().GetService() {
		if !belongsToNode(protoreflect.FullName(service.GetName())) {
			names = append(names, service.GetName())
		}
	}
	return nmr.Faultf(failureCode(codes.Unimplemented), "the backend's reflection has no service %s%s", r.service, suggestion(string(r.service), names))
}

func unusable(format string, args ...any) error {
	return nmr.Errorf(nmr.CodeInternal, "JSON needs protos or descriptorSet, since the backend's reflection is of no use: "+format, args...)
}

// reflectionFailure never says that the outcome is unknown: the request itself has not been sent.
func reflectionFailure(err error) error {
	st, answered := status.FromError(err)
	if !answered {
		failure := nmr.AsFailure(err)
		if failure.Code == nmr.CodeOutcomeUnknown {
			failure.Code, failure.Message = nmr.CodeUnavailable, "asking for reflection: "+failure.Message
		}
		return failure
	}
	switch st.Code() {
	case codes.Unimplemented:
		return unusable("it is not turned on")
	case codes.Unavailable, codes.Unauthenticated, codes.ResourceExhausted, codes.DeadlineExceeded:
		return nmr.Errorf(nmr.CodeUnavailable, "the backend's reflection answered %s: %s", nameOf(st.Code()), st.Message())
	}
	return unusable("it answered %s: %s", nameOf(st.Code()), st.Message())
}
