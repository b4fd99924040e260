package cluster

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	pb "google.golang.org/grpc/interop/grpc_testing"

	"github.com/esbnode/esbnode/internal/components/grpc/grpctest"
	"github.com/esbnode/esbnode/internal/secure"
	"github.com/esbnode/esbnode/internal/secure/securetest"
	"github.com/esbnode/esbnode/pkg/client"
	"github.com/esbnode/esbnode/pkg/components"
	"github.com/esbnode/esbnode/pkg/nmr"
)

// meanwhile repeats a check until stop is called.
func meanwhile(t *testing.T, check func() error) (stop func()) {
	var stopped atomic.Bool
	var checking sync.WaitGroup
	checking.Go(func() {
		for !stopped.Load() {
			if err := check(); err != nil {
				t.Errorf("during the rotation: %v", err)
				return
			}
		}
	})
	stop = func() { stopped.Store(true); checking.Wait() }
	t.Cleanup(stop)
	return stop
}

// stepping is a component whose units count their steps under the note in their settings. One with the note "bad" does not start.
func stepping(steps *tally) components.Component {
	type settings struct {
		Note string `json:"note" refs:"secret"`
	}
	role := components.Describe("Counts its steps.", func(_ context.Context, _ components.Deployment, s settings) (*components.Unit, error) {
		step := func(name string) func(context.Context) error {
			return func(context.Context) error {
				if s.Note != "bad" {
					steps.add(s.Note + " " + name)
				} else if name == "start" {
					return fmt.Errorf("%q will not do", s.Note)
				}
				return nil
			}
		}
		serve := func(context.Context, *nmr.Exchange) (*nmr.Message, error) {
			return &nmr.Message{Body: []byte(s.Note)}, nil
		}
		return &components.Unit{Serve: serve, Start: step("start"), Stop: step("stop"), Undeploy: step("undeploy")}, nil
	})
	return components.Component{Name: "stepping", Service: role, Inbound: role}
}

func TestSecretsRotateWithoutAFailedRequest(t *testing.T) {
	r := newRig(t, whereabouts)
	var steps tally
	r.Config.Components = append(r.Config.Components, stepping(&steps))
	r.mountSecrets(map[string]string{"keys": "old-key\nkept-key", "note": "first", "still": "still"})
	r.Start("near", "far").Apply("far", document("rotating", `
  inbounds:
    - {http: {path: /in, auth: {apiKey: {keys: {ann: "${secret:keys}"}}}}, to: changing}
    - {stepping: {note: inbound}, to: changing, placement: &near {labels: {node: near}}}
  services:
    - {name: changing, stepping: {note: "${secret:note}"}, placement: *near}
    - {name: still, stepping: {note: "${secret:still}"}, placement: *near}`))
	trials := steps.all()
	with := func(key string) response { return r.http("far", "POST", "/in", "", "X-Api-Key: "+key) }
	stop := meanwhile(t, func() error {
		if got := with("kept-key"); got.StatusCode != http.StatusOK {
			return fmt.Errorf("%d %s", got.StatusCode, got.body)
		}
		return nil
	})

	r.mountSecrets(map[string]string{"keys": "kept-key\nnew-key", "note": "second", "still": "still"})
	await(t, "the swapped folder", func() bool { return with("new-key").body == "second" })
	equal(t, "the withdrawn key", with("old-key").StatusCode, 401)

	// One bad file holds up no other.
	for name, text := range map[string]string{"note": "bad", "still": "", "keys": "kept-key"} {
		must(t, os.WriteFile(filepath.Join(r.Config.SecretsDir, "default", name), []byte(text), 0o600))
	}
	await(t, "the rewritten file", func() bool { return with("new-key").StatusCode == http.StatusUnauthorized })
	await(t, "the warnings", func() bool { return strings.Count(r.Log(), "cannot be used") >= 2 })
	equal(t, "the last good values", r.call("far", "changing")+" "+r.call("far", "still"), "second still")
	stop()

	since := func() map[string]int {
		counts := map[string]int{}
		for step, n := range steps.all() {
			if n > trials[step] {
				counts[step] = n - trials[step]
			}
		}
		return counts
	}
	await(t, "the replaced unit to go", func() bool { return since()["first undeploy"] > 0 })
	want := map[string]int{"first stop": 1, "first undeploy": 1, "second start": 1}
	equal(t, "the steps of the rotation", since(), want)
	r.Stop("near")
	for _, note := range []string{"second", "still", "inbound"} {
		want[note+" stop"], want[note+" undeploy"] = 1, 1
	}
	equal(t, "the steps at the end", since(), want)
	if log := r.Log(); strings.Count(log, "cannot be used") != 2 || strings.Contains(log, `\"bad\"`) {
		t.Error("the log is to name each bad file once, and quote none")
	}
}

func TestCertificatesRotateUnderRelayedStreams(t *testing.T) {
	r := newRig(t, whereabouts)
	root, dir := securetest.Authority(), t.TempDir()
	mount := func(name string) {
		id := root.Issue(name)
		securetest.Mount(t, dir, map[string]string{"tls.crt": id.CertPEM, "tls.key": id.KeyPEM})
	}
	mount("first")
	var err error
	r.Config.GRPCTLS, err = secure.RotatingServerTLS(filepath.Join(dir, "tls.crt"), filepath.Join(dir, "tls.key"), r.Config.Log)
	must(t, err)
	r.Config.HTTPTLS = r.Config.GRPCTLS
	r.Start("near", "far", "late").Apply("far", grpcProxy(grpctest.Start(t), ""))
	far := pb.NewTestServiceClient(r.dialTLS("far", root.Client(nil)))
	open, err := far.FullDuplexCall(t.Context())
	must(t, err)
	echo := func() {
		must(t, open.Send(&pb.StreamingOutputCallRequest{}))
		_, err := open.Recv()
		must(t, err)
	}
	echo()
	stop := meanwhile(t, func() error {
		_, _, err := streamShot(t.Context(), far, nil, nil)
		return err
	})

	mount("second")
	await(t, "the new certificate", func() bool {
		web := r.httpsClient(root.Client(nil))
		defer web.CloseIdleConnections()
		return r.https(web, "near", "/").TLS.PeerCertificates[0].Subject.CommonName == "second"
	})
	// This node has no connection from before.
	_, _, err = streamShot(t.Context(), pb.NewTestServiceClient(r.dialTLS("late", root.Client(nil))), nil, nil)
	must(t, err)
	echo()
	stop()
}

func TestAWithdrawnTokenEndsItsPlugin(t *testing.T) {
	r := newRig(t, whereabouts)
	dir := t.TempDir()
	securetest.Mount(t, dir, map[string]string{"plugin": "withdrawn\nkept"})
	var err error
	r.Config.Tokens, err = secure.RotatingTokens(map[secure.Role]string{secure.RolePlugin: filepath.Join(dir, "plugin")}, r.Config.Log)
	must(t, err)
	r.Start("a")
	ended := make(chan string, 2)
	for _, token := range []string{"withdrawn", "kept"} {
		c, err := client.Dial(r.Node("a").GRPCAddr(), client.WithToken(token))
		must(t, err)
		t.Cleanup(func() { _ = c.Close() })
		plugin := client.Plugin{Component: stepping(&tally{})}
		plugin.Name = token
		go func() { ended <- fmt.Sprint(token, ": ", c.Serve(t.Context(), plugin)) }()
	}
	await(t, "the plugins", func() bool { return r.metric("a", "esbnode_plugin_connections") == 2 })

	securetest.Mount(t, dir, map[string]string{"plugin": "kept"})
	equal(t, "the end", receive(t, ended), "withdrawn: the node refused it: the node does not know this token")
	equal(t, "connections", r.metric("a", "esbnode_plugin_connections"), 1)
	equal(t, "plugins that were lost", strings.Count(r.Log(), "a plugin was lost"), 1)
}
