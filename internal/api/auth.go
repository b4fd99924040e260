package api

import (
	"context"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/grpc/reflection/grpc_reflection_v1alpha"
	"google.golang.org/grpc/status"

	"github.com/esbnode/esbnode/internal/components/auth"
	"github.com/esbnode/esbnode/internal/secure"
	esbnodev1 "github.com/esbnode/esbnode/proto/esbnode/v1"
)

// CheckExposure refuses a listener that other machines can reach without a token.
func CheckExposure(listener net.Addr, tokens secure.Tokens, insecure bool) error {
	if tcp, ok := listener.(*net.TCPAddr); ok && tcp.IP.IsLoopback() || insecure || !tokens.Empty() {
		return nil
	}
	return fmt.Errorf("the gRPC listener %s is open to other machines and has no tokens: "+
		"give --admin-token-file and --client-token-file, or --insecure to let anyone in", listener)
}

func authorize(tokens secure.Tokens, method string, header metadata.MD) error {
	needed := roleFor(serviceOf(method))
	if needed == secure.RoleNone || tokens.Empty() {
		return nil
	}
	var token string
	if given := header.Get("authorization"); len(given) == 1 {
		token = bearerToken(given[0])
	}
	if token == "" {
		return status.Error(codes.Unauthenticated, "the node needs a bearer token, and none was given")
	}
	switch role := tokens.Role(token); {
	case role == secure.RoleNone:
		return status.Error(codes.Unauthenticated, "the node does not know this token")
	case role < needed:
		return status.Errorf(codes.PermissionDenied, "this needs a token of the role %s, and a %s token was given", needed, role)
	}
	return nil
}

// countRefusal counts an error of authorize, under the code that an inbound would give it.
func (s *Server) countRefusal(err error) {
	if status.Code(err) == codes.PermissionDenied {
		s.Refusals.Count(auth.CodeForbidden)
	} else {
		s.Refusals.Count(auth.CodeUnauthenticated)
	}
}

// whileAuthorized returns a context for a long-lived stream, which ends once its token has been withdrawn.
func (s *Server) whileAuthorized(ctx context.Context, method string, header metadata.MD) context.Context {
	if s.tokens.Empty() {
		return ctx
	}
	ctx, cancel := context.WithCancel(ctx)
	header = header.Copy()
	go func() {
		defer cancel()
		for looks := time.Tick(secure.LookInterval); authorize(s.tokens, method, header) == nil; {
			select {
			case <-looks:
			case <-ctx.Done():
				return
			}
		}
		s.log.Warn("ending a stream whose token has been withdrawn", "method", method)
	}()
	return ctx
}

// withoutNodeToken keeps a node's token from reaching a backend. A tool that needs one for reflection sends it with every call.
func withoutNodeToken(ctx context.Context, tokens secure.Tokens, header metadata.MD) context.Context {
	given := header.Get("authorization")
	others := slices.DeleteFunc(slices.Clone(given), func(value string) bool { return tokens.Role(bearerToken(value)) != secure.RoleNone })
	if len(others) == len(given) {
		return ctx
	}
	header = header.Copy()
	if header.Delete("authorization"); len(others) > 0 {
		header.Set("authorization", others...)
	}
	return metadata.NewIncomingContext(ctx, header)
}

// roleFor gives whatever it does not know the highest role, so that a new service starts out closed.
func roleFor(service string) secure.Role {
	switch {
	case service == grpc_health_v1.Health_ServiceDesc.ServiceName:
		return secure.RoleNone
	case service == esbnodev1.Bus_ServiceDesc.ServiceName || isReflection(service):
		return secure.RoleClient
	case service == esbnodev1.Plugins_ServiceDesc.ServiceName:
		return secure.RolePlugin
	}
	return secure.RoleAdmin
}

func isReflection(service string) bool {
	return service == grpc_reflection_v1.ServerReflection_ServiceDesc.ServiceName ||
		service == grpc_reflection_v1alpha.ServerReflection_ServiceDesc.ServiceName
}

// serviceOf splits "/service/method" at the last slash, as gRPC does when it picks the handler.
func serviceOf(method string) string {
	return strings.TrimPrefix(method[:max(strings.LastIndexByte(method, '/'), 0)], "/")
}

func bearerToken(authorization string) string {
	scheme, token, _ := strings.Cut(authorization, " ")
	if !strings.EqualFold(scheme, "bearer") {
		return ""
	}
	return strings.TrimSpace(token)
}
