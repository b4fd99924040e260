package grpcbinding

import (
	"context"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	"github.com/esbnode/esbnode/internal/components/auth"
	"github.com/esbnode/esbnode/internal/wire"
)

// admit returns who the caller is, or the status that turns it away.
func (in *inbound) admit(ctx context.Context) (principal string, err error) {
	if in.guard == nil {
		return "", nil
	}
	request := auth.Request{Header: func(name string) []string { return metadata.ValueFromIncomingContext(ctx, name) }}
	if from, ok := peer.FromContext(ctx); ok {
		if secured, ok := from.AuthInfo.(credentials.TLSInfo); ok {
			request.TLS = &secured.State
		}
	}
	principal, refusal := in.guard.Admit(ctx, request)
	if refusal == nil {
		return principal, nil
	}
	in.binding.Refusals.Count(refusal.Failure.Code)
	switch refusal.Failure.Code {
	case auth.CodeUnauthenticated:
		return "", wire.Status(codes.Unauthenticated, refusal.Failure)
	case auth.CodeForbidden:
		return "", wire.Status(codes.PermissionDenied, refusal.Failure)
	}
	return "", asStatus(refusal.Failure)
}

// bearing returns the metadata with the token, if there is one.
func bearing(md metadata.MD, token *auth.Token) metadata.MD {
	if token != nil {
		md = md.Copy()
		md.Set(keyAuthorization, token.Authorization())
	}
	return md
}

// dropIfRefused drops the token of a call that ended in err, if the backend did not take it.
func dropIfRefused(token *auth.Token, err error) {
	if status.Code(err) == codes.Unauthenticated {
		token.Drop()
	}
}
