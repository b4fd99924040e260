package cluster

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/esbnode/esbnode/internal/components/auth/authtest"
	"github.com/esbnode/esbnode/internal/components/grpc/grpctest"
	"github.com/esbnode/esbnode/pkg/nmr"
)

func (r rig) oauth2(provider *authtest.Provider) string {
	r.mountSecrets(map[string]string{"client": authtest.ClientSecret})
	return fmt.Sprintf(`oauth2: {tokenUrl: %q, clientId: bus, clientSecret: "${secret:client}"}`, provider.URL+"/token")
}

func TestAnHTTPServiceWithOAuth2(t *testing.T) {
	r := newRig(t, whereabouts)
	provider := authtest.Start(t)
	var seen tally
	var revoked atomic.Value
	backend := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		given := r.Header.Get("Authorization")
		if seen.add(given); given == revoked.Load() {
			w.WriteHeader(http.StatusUnauthorized)
			if r.Header.Get("Quote") != "" {
				fmt.Fprint(w, given, " is revoked")
			}
		}
	}))
	t.Cleanup(backend.Close)
	oauth2 := r.oauth2(provider)
	var refusals atomic.Int64
	provider.Instead(func(w http.ResponseWriter, r *http.Request) { refusals.Add(1); authtest.Down(w, r) })
	r.Start("a").Apply("a", document("books", fmt.Sprintf(`
  inbounds: [{http: {path: /in}, to: ledger}]
  services: [{name: ledger, retry: {attempts: 1, backoff: 10ms}, http: {url: %q, passthrough: true, %s}}]`, backend.URL, oauth2)))

	_, err := r.tryCall("a", "ledger")
	failsWith(t, err, nmr.CodeUnavailable, "OAuth2 token", "502")
	r.send("a", "ledger", "entry")
	before := refusals.Load()
	await(t, "the send to meet the outage", func() bool { return refusals.Load() > before })
	equal(t, "requests without a token", seen.total(), 0)
	provider.Instead(nil)
	await(t, "the send", func() bool { return seen.total() == 1 })
	equal(t, "dead letters", len(r.letters("a")), 0)

	await(t, "a call", func() bool {
		return r.http("a", "POST", "/in", "", "Authorization: the caller's").StatusCode == http.StatusOK
	})
	for i, header := range []string{"Quote: yes", "Other: no"} {
		revoked.Store(fmt.Sprint("Bearer access-", i+1))
		if got := r.http("a", "POST", "/in", "", header); got.StatusCode != http.StatusServiceUnavailable || strings.Contains(got.body+r.Log(), "access-") {
			t.Errorf("a refused token gave %d %s", got.StatusCode, got.body)
		}
		r.call("a", "ledger")
	}
	equal(t, "what the backend saw", seen.all(), map[string]int{"Bearer access-1": 3, "Bearer access-2": 2, "Bearer access-3": 1})
}

func TestAGRPCServiceWithOAuth2(t *testing.T) {
	r := newRig(t, whereabouts)
	provider := authtest.Start(t)
	// The backend takes only this token, for reflection too.
	var wanted atomic.Int64
	check := func(ctx context.Context) error {
		if given := fmt.Sprint(metadata.ValueFromIncomingContext(ctx, "authorization")); given != fmt.Sprintf("[Bearer access-%d]", wanted.Load()) {
			return status.Error(codes.Unauthenticated, given+" is revoked")
		}
		return nil
	}
	backend := grpctest.Start(t,
		grpc.UnaryInterceptor(func(ctx context.Context, request any, _ *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
			if err := check(ctx); err != nil {
				return nil, err
			}
			return handle(ctx, request)
		}),
		grpc.StreamInterceptor(func(service any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
			if err := check(stream.Context()); err != nil {
				return err
			}
			return handle(service, stream)
		}))
	oauth2 := r.oauth2(provider)
	r.Start("near", "far").Apply("far", strings.Replace(grpcProxy(backend, ""), "forwardCredentials: true", "forwardCredentials: true, "+oauth2, 1))

	inJSON := func() error {
		_, err := r.Node("far").Channel().Call(t.Context(), address("tests"), &nmr.Message{Operation: "UnaryCall"})
		return err
	}
	through := func(shoot oneShot) func() error {
		return func() error {
			_, _, err := shoot(withMetadata(t, "authorization", "the caller's"), r.grpcClient("far"), nil, nil)
			return err
		}
	}
	wanted.Store(1)
	for _, call := range []func() error{inJSON, through(unaryShot), through(streamShot)} {
		wanted.Add(1)
		if text := fmt.Sprint(call()); !strings.Contains(text, "unavailable") || strings.Contains(text, "access-") {
			t.Errorf("a refused token gave %s", text)
		}
		must(t, call())
		must(t, call())
		equal(t, "tokens issued", provider.Issued.Load(), wanted.Load())
	}
}
