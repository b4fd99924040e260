//go:build unix

package plugins

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/esbnode/esbnode/internal/node/nodetest"
	"github.com/esbnode/esbnode/pkg/nmr"
	esbnodev1 "github.com/esbnode/esbnode/proto/esbnode/v1"
)

var (
	await    = nodetest.Await
	document = nodetest.Assembly

	// puppets has the command of the test plugin in each language.
	puppets = map[string][]string{}
	built   string
)

func TestMain(m *testing.M) {
	var err error
	if built, err = os.MkdirTemp("", "plugins"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(built)
	if output, err := exec.Command("go", "build", "-o", built, "./puppet", "../../examples/plugins/restock").CombinedOutput(); err != nil {
		panic(fmt.Sprintf("%v: %s", err, output))
	}
	puppets["go"] = []string{filepath.Join(built, "puppet")}
	m.Run()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func failsWith(t *testing.T, err error, code string, texts ...string) {
	t.Helper()
	failure := nmr.AsFailure(err)
	if failure == nil || failure.Code != code {
		t.Fatalf("got %v, want the code %s", err, code)
	}
	for _, text := range texts {
		if !strings.Contains(failure.Message, text) {
			t.Errorf("%q lacks %q", failure.Message, text)
		}
	}
}

// puppet is the command of the test plugin.
type puppet []string

func inEachLanguage(t *testing.T, test func(*testing.T, puppet)) {
	t.Parallel()
	for language, command := range puppets {
		t.Run(language, func(t *testing.T) {
			t.Parallel()
			test(t, command)
		})
	}
}

// install puts the plugin in a folder, or replaces it there, with settings such as PUPPET_VERSION=2.
// As is common, the script stays on as the plugin's parent.
func (p puppet) install(t *testing.T, dir string, environment ...string) string {
	t.Helper()
	script := fmt.Sprintf("#!/bin/sh\n%s '%s'\nexit\n", strings.Join(environment, " "), strings.Join(p, "' '"))
	writeExecutable(t, filepath.Join(dir, "puppet"), script)
	return dir
}

func writeExecutable(t *testing.T, path, content string) {
	t.Helper()
	// A process that is forked meanwhile would hold the file open, and keep it from being run.
	syscall.ForkLock.Lock()
	defer syscall.ForkLock.Unlock()
	draft := filepath.Join(filepath.Dir(path), ".draft")
	must(t, os.WriteFile(draft, []byte(content), 0o700))
	must(t, os.Rename(draft, path))
}

// run starts the plugin on its own.
func (p puppet) run(t *testing.T, environment ...string) (*exec.Cmd, *strings.Builder) {
	t.Helper()
	command, output := exec.CommandContext(t.Context(), p[0], p[1:]...), &strings.Builder{}
	command.Env, command.Stderr = append(os.Environ(), environment...), output
	must(t, command.Start())
	t.Cleanup(func() { _ = command.Wait() })
	return command, output
}

// rig is a cluster whose probe services count the messages that they see, and echo them.
type rig struct {
	*nodetest.Cluster
	t *testing.T

	mu   sync.Mutex
	seen map[string][]string
}

func newRig(t *testing.T, pluginsDir string) *rig {
	t.Helper()
	r := &rig{t: t, seen: map[string][]string{}}
	echo := nmr.Simple(func(ctx context.Context, in *nmr.Message) (*nmr.Message, error) {
		r.see(in.ID, string(in.Body))
		switch string(in.Body) {
		case "waiter":
			<-ctx.Done()
			r.see("released", ctx.Err().Error())
		case "slow": // longer than a suspect may keep the others waiting
			select {
			case <-time.After(3 * time.Second):
				r.see("finished "+in.ID, "")
			case <-ctx.Done():
			}
		}
		return in, nil
	})
	r.Cluster = nodetest.New(t).Provide(func(ctx context.Context, _ nodetest.Place, x *nmr.Exchange) (*nmr.Message, error) {
		return echo(ctx, x)
	})
	r.Config.PluginsDir = pluginsDir
	return r
}

// app has the plugin's service s, and probes.
func app(fields string) string {
	return document("app", `
  services:
    - {name: s, plugin: {name: puppet}, `+fields+`}
    - {name: sink, probe: {}}
    - {name: heard, probe: {}}
    - {name: slow, probe: {}}
    - {name: waiter, probe: {}}`)
}

func (r *rig) see(id, body string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.seen[id] = append(r.seen[id], body)
}

func (r *rig) distinct() int64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	return int64(len(r.seen))
}

func (r *rig) bodiesOf(id string) []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.seen[id]
}

func (r *rig) awaitSeen(id string) string {
	r.t.Helper()
	await(r.t, "the message "+id, func() bool { return r.bodiesOf(id) != nil })
	return r.bodiesOf(id)[0]
}

var subject = nmr.Address{Name: "default/s"}

func (r *rig) tryCall(node, operation, body string) (string, error) {
	reply, err := r.Node(node).Channel().Call(r.t.Context(), subject, &nmr.Message{Operation: operation, Body: []byte(body)})
	if err != nil {
		return "", err
	}
	return string(reply.Body), nil
}

// identity is what the operation "who" says.
type identity struct {
	node, version string
	pid           int
}

func (r *rig) tryWho(node string) (who identity, err error) {
	reply, err := r.tryCall(node, "who", "")
	if err == nil {
		_, err = fmt.Sscan(reply, &who.node, &who.version, &who.pid)
	}
	return who, err
}

func (r *rig) who(node string) identity {
	r.t.Helper()
	who, err := r.tryWho(node)
	must(r.t, err)
	return who
}

// awaitSuccessor returns once another process than the given one serves on its node.
func (r *rig) awaitSuccessor(gone identity) (who identity) {
	r.t.Helper()
	await(r.t, "a new process", func() bool {
		who, _ = r.tryWho(gone.node)
		return who.node == gone.node && who.pid != gone.pid
	})
	return who
}

// freeze returns once the process has stopped. Linux lets its other threads run on
// until one has been scheduled to take the signal, which is time enough to answer a call.
func freeze(t *testing.T, pid int) {
	t.Helper()
	must(t, syscall.Kill(pid, syscall.SIGSTOP))
	if runtime.GOOS != "linux" {
		return
	}
	await(t, "the process to stop", func() bool {
		stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
		must(t, err)
		return strings.Contains(string(stat), ") T ")
	})
}

func awaitExit(t *testing.T, pid int) {
	t.Helper()
	await(t, "the process to end", func() bool { return syscall.Kill(pid, 0) != nil })
}

func (r *rig) letters() []*esbnodev1.DeadLetter {
	r.t.Helper()
	page, err := r.Node("a").Admin().ListDeadLetters(r.t.Context(), &esbnodev1.ListDeadLettersRequest{})
	must(r.t, err)
	return page.DeadLetters
}

func (r *rig) problems(node string) string {
	r.t.Helper()
	list, err := r.Node(node).Admin().ListAssemblies(r.t.Context(), &esbnodev1.ListAssembliesRequest{})
	must(r.t, err)
	return strings.Join(list.Assemblies[0].Problems, "\n")
}

// load calls the service from several goroutines until the function that it returns is called. Each call must succeed.
func (r *rig) load(node string) (stop func()) {
	ctx, cancel := context.WithCancel(r.t.Context())
	var calling sync.WaitGroup
	for range 4 {
		calling.Go(func() {
			for ctx.Err() == nil {
				if _, err := r.tryCall(node, "call", "sink"); err != nil {
					r.t.Error(err)
					return
				}
			}
		})
	}
	return func() { cancel(); calling.Wait() }
}
