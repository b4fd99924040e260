package cluster

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	pb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/metadata"

	"github.com/esbnode/esbnode/internal/components/auth/authtest"
	"github.com/esbnode/esbnode/internal/components/grpc/grpctest"
	"github.com/esbnode/esbnode/internal/node/nodetest"
	"github.com/esbnode/esbnode/internal/secure"
	"github.com/esbnode/esbnode/internal/secure/securetest"
	"github.com/esbnode/esbnode/pkg/nmr"
)

// mountSecrets gives the default namespace of later nodes these secrets, or replaces those that they have.
func (r rig) mountSecrets(files map[string]string) {
	if r.Config.SecretsDir == "" {
		r.Config.SecretsDir = r.t.TempDir()
	}
	securetest.Mount(r.t, filepath.Join(r.Config.SecretsDir, "default"), files)
}

// withTLS has later nodes present a certificate of the authority on both listeners.
func (r rig) withTLS(authority *securetest.Identity) {
	r.Config.HTTPTLS = &tls.Config{Certificates: []tls.Certificate{authority.Issue("node").Certificate}}
	r.Config.GRPCTLS = r.Config.HTTPTLS
}

func (r rig) httpsClient(config *tls.Config) *http.Client {
	client := &http.Client{Transport: &http.Transport{TLSClientConfig: config, ForceAttemptHTTP2: true}}
	r.t.Cleanup(client.CloseIdleConnections)
	return client
}

func (r rig) https(client *http.Client, id, path string, headers ...string) response {
	r.t.Helper()
	request, err := http.NewRequestWithContext(r.t.Context(), http.MethodPost, "https://"+r.Node(id).HTTPAddr()+path, nil)
	must(r.t, err)
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		request.Header.Add(name, value)
	}
	got, err := client.Do(request)
	must(r.t, err)
	defer got.Body.Close()
	text, err := io.ReadAll(got.Body)
	must(r.t, err)
	return response{got, string(text)}
}

func (r rig) dialTLS(id string, config *tls.Config) *grpc.ClientConn {
	return grpctest.Dial(r.t, r.Node(id).GRPCAddr(), grpc.WithTransportCredentials(credentials.NewTLS(config)))
}

func withMetadata(t *testing.T, pairs ...string) context.Context {
	return metadata.AppendToOutgoingContext(t.Context(), pairs...)
}

func TestThePrincipalTakesThePlaceOfTheCredential(t *testing.T) {
	r := newRig(t, func(context.Context, place, *nmr.Exchange) (*nmr.Message, error) {
		return nil, nmr.Faultf("no", "never")
	})
	provider := authtest.Start(t)
	r.mountSecrets(map[string]string{"ann": "anns-key", "bob": "bobs-key"})
	r.Start("near", "far").Apply("far", document("guarded", fmt.Sprintf(`
  inbounds:
    - http: {path: /key, trustProperties: true, auth: &key {apiKey: {header: Shop-Key, keys: {ann: "${secret:ann}", bob: "${secret:bob}"}}}}
      to: outer
    - {http: {path: /jwt, auth: {jwt: {issuer: %q, audience: shop}}}, to: outer}
    - {http: {path: /open, trustProperties: true}, to: outer}
    - {http: {path: /send, auth: *key}, to: refuser, pattern: in-only}
    - {grpc: {service: grpc.testing.TestService, descriptorSet: %q, auth: *key}, to: outer}
  services:
    - {name: outer, flow: [{call: who}]}
    - name: who
      placement: {labels: {node: near}}
      flow: [{transform: {jq: '{username: "\($request.principal) \($message.headers["shop-key"]) \($message.headers.authorization)"}'}}]
    - {name: refuser, probe: {}}`, provider.URL, grpctest.DescriptorSet())))

	who := func(path string, headers ...string) string {
		return strings.TrimSuffix(strings.TrimPrefix(r.http("far", "POST", path, "", headers...).body, `{"username":"`), `"}`)
	}
	token := provider.JWT("cat", nil)
	equal(t, "by key", who("/key", "Shop-Key: anns-key", "Authorization: other"), "ann null other")
	equal(t, "by token", who("/jwt", "Authorization: Bearer "+token), "cat null null")
	equal(t, "by a header", who("/open", "Esb-Principal: ann", "Esb.principal: ann", `Esb-Properties: {"principal": "ann"}`), "null null null")
	for _, path := range []string{"/key", "/open"} {
		equal(t, "by a property", r.http("far", "POST", path, "", "Shop-Key: bobs-key", `Esb-Properties: {"esb.principal": "ann"}`).StatusCode, 400)
	}
	reply, err := r.grpcClient("far").UnaryCall(withMetadata(t, "shop-key", "bobs-key", "esb.principal", "ann"), &pb.SimpleRequest{})
	must(t, err)
	equal(t, "by gRPC", reply.Username, "bob null null")

	for protocol, id := range map[string]func(node, key string) string{
		"HTTP": func(node, key string) string {
			return r.http(node, "POST", "/key", "", "Shop-Key: "+key, "Idempotency-Key: 1").Header.Get("Esb-Id")
		},
		"gRPC": func(node, key string) string {
			header, _, err := unaryShot(withMetadata(t, "shop-key", key, "idempotency-key", "1"), r.grpcClient(node), nil, nil)
			must(t, err)
			return header["esb-id"][0]
		},
	} {
		if first := id("far", "anns-key"); first != id("near", "anns-key") || first == id("far", "bobs-key") {
			t.Errorf("over %s, an idempotency key is not scoped by the principal", protocol)
		}
	}

	equal(t, "a send", r.http("far", "POST", "/send", "", "Shop-Key: anns-key").StatusCode, 202)
	r.http("far", "POST", "/jwt", "", "Authorization: Bearer "+token+"x")
	letter := r.awaitLetters("far", 1)[0]
	equal(t, "the letter's principal", letter.Message.Properties["esb.principal"].GetStringValue(), "ann")
	if kept := letter.String() + r.Log(); strings.Contains(kept, "anns-key") || strings.Contains(kept, token) {
		t.Errorf("a credential is in %s", kept)
	}
}

func TestARefusalDoesNotWaitForTheBody(t *testing.T) {
	r := newRig(t, whereabouts)
	r.mountSecrets(map[string]string{"key": "a-key"})
	r.Start("a").Apply("a", document("guarded", fmt.Sprintf(`
  inbounds:
    - {http: {path: /in, auth: &key {apiKey: {keys: {ann: "${secret:key}"}}}}, to: s}
    - {grpc: {service: grpc.testing.TestService, descriptorSet: %q, auth: *key}, to: s}
  services: [{name: s, probe: {}}]`, grpctest.DescriptorSet())))

	conn, err := net.Dial("tcp", r.Node("a").HTTPAddr())
	must(t, err)
	defer conn.Close()
	must(t, conn.SetDeadline(time.Now().Add(nodetest.Patience)))
	fmt.Fprint(conn, "POST /in HTTP/1.1\r\nHost: a\r\nContent-Length: 1000\r\nExpect: 100-continue\r\n\r\n")
	status := make([]byte, len("HTTP/1.1 401"))
	_, err = io.ReadFull(conn, status)
	must(t, err)
	equal(t, "the first answer", string(status), "HTTP/1.1 401")

	stream, err := grpctest.Dial(t, r.Node("a").GRPCAddr()).NewStream(t.Context(), &grpc.StreamDesc{ClientStreams: true}, pb.TestService_UnaryCall_FullMethodName)
	must(t, err)
	hasStatus(t, stream.RecvMsg(&pb.Empty{}), codes.Unauthenticated, "API key")
}

func TestAProviderThatIsAwayStopsOnlyItsCallers(t *testing.T) {
	r := newRig(t, whereabouts)
	provider := authtest.Start(t)
	provider.Instead(authtest.Down)
	r.Start("a").Apply("a", document("guarded", fmt.Sprintf(`
  inbounds:
    - {http: {path: /jwt, auth: &jwt {jwt: {issuer: %q, audience: shop}}}, to: s}
    - {grpc: {service: grpc.testing.TestService, descriptorSet: %q, auth: *jwt}, to: s}
    - {http: {path: /open}, to: s}
  services: [{name: s, probe: {}}]`, provider.URL, grpctest.DescriptorSet())))
	bearer := "Bearer " + provider.JWT("ann", nil)
	got := r.http("a", "POST", "/jwt", "", "Authorization: "+bearer)
	equal(t, "the answer", fmt.Sprint(got.StatusCode, " ", got.Header.Get("Retry-After")), "503 1")
	_, _, err := unaryShot(withMetadata(t, "authorization", bearer), r.grpcClient("a"), nil, nil)
	hasStatus(t, err, codes.Unavailable, "identity provider")
	equal(t, "another inbound", r.http("a", "POST", "/open", "").StatusCode, 200)
	provider.Instead(nil)
	await(t, "the caller to get in", func() bool {
		return r.http("a", "POST", "/jwt", "", "Authorization: "+bearer).StatusCode == http.StatusOK
	})
}

func TestTheHTTPListenerAsksForACertificateOnlyWhileOneIsWanted(t *testing.T) {
	r := newRig(t, whereabouts)
	root := securetest.Authority()
	r.withTLS(root)
	r.mountSecrets(map[string]string{"ca": root.CertPEM})
	r.Start("a").Apply("a", document("open", `
  inbounds: [{http: {path: /open}, to: who}]
  services: [{name: who, flow: [{transform: {jq: $request.principal}}]}]`))

	var asked atomic.Int64
	config := root.Client(nil)
	config.ClientSessionCache = tls.NewLRUClientSessionCache(1)
	config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
		asked.Add(1)
		return &root.Issue("till").Certificate, nil
	}
	till := r.httpsClient(config)
	equal(t, "before", fmt.Sprint(r.https(till, "a", "/open").body, asked.Load()), "null0")

	r.Apply("a", document("guarded", `
  inbounds: [{http: {path: /cert, auth: {clientCert: {ca: "${secret:ca}"}}}, to: who}]`))
	equal(t, "on the connection from before", r.https(till, "a", "/cert").StatusCode, 401)
	await(t, "a new connection to get in", func() bool { return r.https(till, "a", "/cert").body == `"till"` })
	got := r.https(till, "a", "/open")
	equal(t, "an open inbound", got.Proto+" "+got.body, "HTTP/2.0 null")
	for _, presenting := range []*securetest.Identity{nil, securetest.Authority().Issue("stranger")} {
		equal(t, "another client", r.https(r.httpsClient(root.Client(presenting)), "a", "/open").StatusCode, 200)
	}
}

func TestAnAuthThatSaysNothingIsRefused(t *testing.T) {
	r := newRig(t, whereabouts)
	r.Config.SecretsDir = t.TempDir()
	must(t, os.Mkdir(filepath.Join(r.Config.SecretsDir, "default"), 0o700))
	r.Start("a")
	for _, auth := range []string{"null", "{}", "{apiKey: null}", `{apiKey: {keys: {ann: "${secret:missing}"}}}`} {
		if _, err := r.TryApply("a", document("guarded", "\n  inbounds: [{http: {path: /in, auth: "+auth+"}, to: s}]")); err == nil {
			t.Errorf("auth: %s was applied", auth)
		}
	}
}

func TestAClientCertificateNeedsAListenerWithTLS(t *testing.T) {
	r := newRig(t, whereabouts)
	r.mountSecrets(map[string]string{"ca": securetest.Authority().CertPEM})
	r.Start("a")
	for flag, inbound := range map[string]string{
		"--http-tls-cert": "http: {path: /in",
		"--grpc-tls-cert": fmt.Sprintf("grpc: {service: grpc.testing.TestService, descriptorSet: %q", grpctest.DescriptorSet()),
	} {
		_, err := r.TryApply("a", document("guarded", "\n  inbounds: [{"+inbound+`, auth: {clientCert: {ca: "${secret:ca}"}}}, to: s}]`))
		if !strings.Contains(fmt.Sprint(err), flag) {
			t.Errorf("got %v, want a refusal that names %s", err, flag)
		}
	}
}

func TestRefusalsAreCounted(t *testing.T) {
	r := newRig(t, whereabouts)
	r.mountSecrets(map[string]string{"key": "a-key"})
	var err error
	r.Config.Tokens, err = secure.NewTokens(map[secure.Role][]string{secure.RoleClient: {"a-client"}})
	must(t, err)
	r.Start("a").Apply("a", document("guarded", fmt.Sprintf(`
  inbounds:
    - {http: {path: /in, auth: &key {apiKey: {keys: {ann: "${secret:key}"}}}}, to: s}
    - {grpc: {service: grpc.testing.TestService, descriptorSet: %q, auth: *key}, to: s}
  services: [{name: s, probe: {}}]`, grpctest.DescriptorSet())))
	equal(t, "with the key", r.http("a", "POST", "/in", "", "X-Api-Key: a-key").StatusCode, 200)
	equal(t, "without", r.http("a", "POST", "/in", "").StatusCode, 401)
	_, err = r.grpcClient("a").UnaryCall(t.Context(), &pb.SimpleRequest{})
	hasStatus(t, err, codes.Unauthenticated, "API key")
	for token, code := range map[string]codes.Code{"wrong": codes.Unauthenticated, "a-client": codes.PermissionDenied} {
		ctx := withMetadata(t, "authorization", "Bearer "+token)
		hasStatus(t, grpctest.Dial(t, r.Node("a").GRPCAddr()).Invoke(ctx, "/esbnode.v1.Admin/Apply", &pb.Empty{}, &pb.Empty{}), code, "token")
	}
	for _, labels := range []string{
		`code="unauthenticated",entry="http"`, `code="unauthenticated",entry="grpc"`, `code="unauthenticated",entry="api"`, `code="forbidden",entry="api"`,
	} {
		equal(t, labels, r.metric("a", "esbnode_auth_refusals_total{"+labels), 1)
	}
}
