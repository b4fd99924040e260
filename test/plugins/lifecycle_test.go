//go:build unix

package plugins

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"

	"github.com/esbnode/esbnode/examples"
	"github.com/esbnode/esbnode/internal/secure"
	"github.com/esbnode/esbnode/internal/secure/securetest"
	"github.com/esbnode/esbnode/pkg/nmr"
	esbnodev1 "github.com/esbnode/esbnode/proto/esbnode/v1"
)

func TestANewVersionReplacesTheOldWithoutAFailedExchange(t *testing.T) {
	inEachLanguage(t, func(t *testing.T, p puppet) {
		dir := p.install(t, t.TempDir())
		r := newRig(t, dir)
		r.Config.SecretsDir = t.TempDir()
		must(t, os.Mkdir(filepath.Join(r.Config.SecretsDir, "default"), 0o700))
		must(t, os.WriteFile(filepath.Join(r.Config.SecretsDir, "default", "v"), []byte("hush"), 0o600))
		r.Start("a").Apply("a", strings.Replace(app(""), "{name: puppet}", `{name: puppet, config: {refuseVersion: "${secret:v}"}}`, 1))
		defer r.load("a")()
		first := r.who("a")
		p.install(t, dir, "PUPPET_VERSION=2")
		awaitExit(t, first.pid)
		second := r.who("a")
		equal(t, "the version", second.version, "2")

		p.install(t, dir, "PUPPET_VERSION=hush")
		await(t, "the refusal", func() bool { return strings.Contains(r.Log(), "version [secret] refuses") })
		writeExecutable(t, filepath.Join(dir, "puppet"), "#!/bin/sh\necho broken build >&2\nexit 1\n")
		await(t, "the failure", func() bool {
			return strings.Count(r.Log(), "cannot take over") == 2 && strings.Contains(r.Log(), "broken build")
		})
		equal(t, "after two bad versions", r.who("a"), second)
		equal(t, "the secret is in the log", strings.Contains(r.Log(), "hush refuses"), false)
	})
}

func TestPluginsComeAndGoWithTheirFilesAndTheirNode(t *testing.T) {
	inEachLanguage(t, func(t *testing.T, p puppet) {
		dir := p.install(t, t.TempDir())
		r := newRig(t, dir)
		r.Start("a").Apply("a", app(""))
		first := r.who("a")
		must(t, os.Remove(filepath.Join(dir, "puppet")))
		awaitExit(t, first.pid)
		await(t, "the problem", func() bool { return strings.Contains(r.problems("a"), "no plugin named puppet is connected") })
		must(t, r.pass("meanwhile"))

		p.install(t, dir)
		r.awaitSeen("meanwhile")
		second := r.who("a")
		r.Stop("a")
		equal(t, "after the node has stopped", syscall.Kill(second.pid, 0), error(syscall.ESRCH))
	})
}

func TestAPluginDoesNotGetTheNodesSettings(t *testing.T) {
	t.Setenv("ESBNODE_KAFKA_PASSWORD", "hush")
	t.Setenv("PUPPET_OWN", "kept")
	r := newRig(t, puppet(puppets["go"]).install(t, t.TempDir()))
	r.Start("a").Apply("a", app(""))
	for name, want := range map[string]string{"ESBNODE_KAFKA_PASSWORD": "", "PUPPET_OWN": "kept"} {
		got, err := r.tryCall("a", "environment", name)
		must(t, err)
		equal(t, name, got, want)
	}
}

func TestAPluginOnItsOwn(t *testing.T) {
	inEachLanguage(t, func(t *testing.T, p puppet) {
		r := newRig(t, "")
		var err error
		r.Config.Tokens, err = secure.NewTokens(map[secure.Role][]string{secure.RolePlugin: {"plug"}, secure.RoleClient: {"app"}})
		must(t, err)
		cert, key := securetest.Certificate(t)
		r.Config.GRPCTLS, err = secure.ServerTLS(cert, key)
		must(t, err)
		r.Start("a", "b")
		trust, servers := "ESBNODE_TLS_CA="+cert, "ESBNODE_SERVER="+r.Node("a").GRPCAddr()+","+r.Node("b").GRPCAddr()

		for token, complaint := range map[string]string{"wrong": "does not know this token", "app": "needs a token of the role plugin"} {
			refused, output := p.run(t, trust, servers, "ESBNODE_TOKEN="+token)
			if err := refused.Wait(); err == nil || !strings.Contains(output.String(), complaint) {
				t.Errorf("with the token %s: %v, %s", token, err, output)
			}
		}

		connected := func(n int) {
			await(t, "the plugin to connect", func() bool { return strings.Count(r.Log(), "a plugin has connected") >= n })
		}
		old, _ := p.run(t, trust, servers, "ESBNODE_TOKEN=plug")
		connected(2)
		r.Apply("a", app(""))
		equal(t, "on b", r.who("b"), identity{"b", "1", old.Process.Pid})
		stop := r.load("a")
		tokens := filepath.Join(t.TempDir(), "tokens")
		must(t, os.WriteFile(tokens, []byte("\ufeff# the new one first\r\n\r\n plug \r\nold\r\n"), 0o600))
		next, _ := p.run(t, trust, servers, "ESBNODE_TOKEN_FILE="+tokens, "PUPPET_VERSION=2")
		r.awaitSuccessor(identity{"a", "1", old.Process.Pid})
		must(t, old.Process.Signal(syscall.SIGTERM))
		must(t, old.Wait())
		stop()

		// It comes back to a node that restarts.
		r.Config.GRPCListen = r.Node("a").GRPCAddr()
		r.Stop("a")
		r.Start("a")
		equal(t, "after the restart", r.awaitSuccessor(identity{node: "a"}).pid, next.Process.Pid)
	})
}

func TestMistakesInAnAssemblyNameTheirCause(t *testing.T) {
	inEachLanguage(t, func(t *testing.T, p puppet) {
		r := newRig(t, p.install(t, t.TempDir()))
		r.Start("a").Apply("a", app(""))
		for settings, cause := range map[string]string{
			`{name: pupet}`:                                     "no plugin named pupet is connected, only puppet",
			`{name: puppet, config: {greting: Hi}}`:             "'greting' not allowed",
			`{name: puppet, config: {greeting: [a]}}`:           "config.greeting: got array, want string",
			`{name: puppet, config: {refuseVersion: "1"}}`:      "plugin puppet: version 1 refuses",
			`{name: puppet, config: {greeting: "${env:HOME}"}}`: "env",
			`{name: /bin/sh}`:                                   "never given as a path or a command",
		} {
			_, err := r.TryApply("a", strings.Replace(app(""), "{name: puppet}", settings, 1))
			if err == nil || !strings.Contains(err.Error(), cause) {
				t.Errorf("%s: got %v, want %q", settings, err, cause)
			}
		}
		reply, err := r.tryCall("a", "", "Ada")
		must(t, err)
		equal(t, "the old revision", reply, "Hello, Ada")
	})
}

func TestABadHelloIsRefusedWithItsCause(t *testing.T) {
	t.Parallel()
	r := newRig(t, "")
	conn, err := grpc.NewClient(r.Start("a").Node("a").GRPCAddr(), grpc.WithTransportCredentials(insecure.NewCredentials()))
	must(t, err)
	defer conn.Close()
	type hello = esbnodev1.Frame_Hello
	for cause, c := range map[string]struct {
		*hello
		code codes.Code
	}{
		"plugin p speaks version 2 of the plugin protocol, and this node speaks version 1": {&hello{ProtocolVersion: 2, Name: "p"}, codes.FailedPrecondition},

		"must begin with hello":      {nil, codes.InvalidArgument},
		"not a valid name":           {&hello{ProtocolVersion: 1, Name: "P"}, codes.InvalidArgument},
		"credit of 0":                {&hello{ProtocolVersion: 1, Name: "p"}, codes.InvalidArgument},
		"no role":                    {&hello{ProtocolVersion: 1, Name: "p", Credit: 1}, codes.InvalidArgument},
		"service schema is unusable": {&hello{ProtocolVersion: 1, Name: "p", Credit: 1, ServiceSchema: `{"type": 1}`}, codes.InvalidArgument},
	} {
		stream, err := esbnodev1.NewPluginsClient(conn).Connect(t.Context())
		must(t, err)
		first := &esbnodev1.Frame{}
		if c.hello != nil {
			first.Kind = &esbnodev1.Frame_Hello_{Hello: c.hello}
		}
		must(t, stream.Send(first))
		if _, err = stream.Recv(); status.Code(err) != c.code || !strings.Contains(err.Error(), cause) || !strings.Contains(r.Log(), cause) {
			t.Errorf("got %v, want %s with %q, in the log too", err, c.code, cause)
		}
	}
}

func TestTheGoExample(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	must(t, os.Symlink(filepath.Join(built, "restock"), filepath.Join(dir, "restock")))
	r := newRig(t, dir)
	source, err := os.ReadFile("../../examples/plugins/restock/restock.yaml")
	must(t, err)
	r.Start("a", "b", "c").Apply("a", string(examples.Shop())+"---\n"+string(source))
	reply, err := r.Node("a").Channel().Call(t.Context(), nmr.Address{Name: "default/restock"}, &nmr.Message{Body: []byte(`{"sku": "coffee"}`)})
	must(t, err)
	equal(t, "the reply", string(reply.Body), `{"order":18}`)

	program, err := os.ReadFile("../../examples/plugins/restock/main.go")
	must(t, err)
	page, err := os.ReadFile("../../docs/plugins.md")
	must(t, err)
	_, shown, _ := strings.Cut(string(program), "\n)\n\n")
	equal(t, "the page shows the program", shown != "" && strings.Contains(string(page), "```go\n"+shown+"```"), true)
}
