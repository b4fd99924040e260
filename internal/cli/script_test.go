package cli

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/esbnode/esbnode/internal/secure/securetest"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"esbnode": func() { os.Exit(Main()) }})
}

// TestScripts runs the scripts in testdata, which use the command as a user does.
func TestScripts(t *testing.T) {
	cert, key := securetest.Certificate(t)
	notANode := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(notANode.Close)
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Setup: func(env *testscript.Env) error {
			env.Vars = append(env.Vars, "CERT="+cert, "KEY="+key, "HOME="+env.WorkDir, "GORACE=atexit_sleep_ms=0",
				"ESBNODE_HTTP_LISTEN="+freePort, "ESBNODE_GRPC_LISTEN="+freePort, "ESBNODE_OPS_LISTEN="+freePort,
				"ESBNODE_SERVER="+notANode.Listener.Addr().String())
			env.Values[daemonsKey{}] = &daemons{env: env.Vars, running: map[string]*exec.Cmd{}}
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"start": start, "signal": sendSignal, "exits": exits, "await": await, "until": until, "fetch": fetch,
		},
	})
}

type daemonsKey struct{}

type daemons struct {
	env     []string
	running map[string]*exec.Cmd
}

// start NAME ARGS... runs esbnode in the background, with its output in NAME.out.
func start(ts *testscript.TestScript, _ bool, args []string) {
	out, err := os.Create(ts.MkAbs(args[0] + ".out"))
	ts.Check(err)
	defer out.Close()
	d := ts.Value(daemonsKey{}).(*daemons)
	cmd := exec.Command("esbnode", args[1:]...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = filepath.Dir(out.Name()), d.env, out, out
	ts.Check(cmd.Start())
	d.running[args[0]] = cmd
	ts.Defer(func() {
		_, _ = cmd.Process.Kill(), cmd.Wait()
		ts.Logf("%s.out:\n%s", args[0], ts.ReadFile(out.Name()))
	})
}

// signal NAME INT|TERM
func sendSignal(ts *testscript.TestScript, _ bool, args []string) {
	signal := map[string]os.Signal{"INT": os.Interrupt, "TERM": syscall.SIGTERM}[args[1]]
	ts.Check(ts.Value(daemonsKey{}).(*daemons).running[args[0]].Process.Signal(signal))
}

// exits NAME STATUS
func exits(ts *testscript.TestScript, _ bool, args []string) {
	cmd := ts.Value(daemonsKey{}).(*daemons).running[args[0]]
	defer time.AfterFunc(patience, func() { _ = cmd.Process.Kill() }).Stop()
	_ = cmd.Wait()
	if got := strconv.Itoa(cmd.ProcessState.ExitCode()); got != args[1] {
		ts.Fatalf("%s exited with %s", args[0], got)
	}
}

// await FILE PATTERN waits for a match, and sets a variable for each named group.
func await(ts *testscript.TestScript, _ bool, args []string) {
	poll(ts, args[1], func() string { return ts.ReadFile(args[0]) })
}

// until PATTERN ARGS... runs esbnode until its output matches, and sets variables as await does.
func until(ts *testscript.TestScript, _ bool, args []string) {
	poll(ts, args[0], func() string {
		_ = ts.Exec("esbnode", args[1:]...)
		return ts.ReadFile("stdout")
	})
}

const patience = 30 * time.Second

func poll(ts *testscript.TestScript, pattern string, read func() string) {
	re := regexp.MustCompile("(?m)" + pattern)
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		if match := re.FindStringSubmatch(read()); match != nil {
			for i, name := range re.SubexpNames() {
				if name != "" {
					ts.Setenv(name, match[i])
				}
			}
			return
		}
	}
	ts.Fatalf("no match for %s", pattern)
}

// fetch URL prints the response's status, headers and body.
func fetch(ts *testscript.TestScript, _ bool, args []string) {
	response, err := http.Get(args[0])
	ts.Check(err)
	defer response.Body.Close()
	var text strings.Builder
	ts.Check(response.Write(&text))
	_, _ = io.WriteString(ts.Stdout(), strings.ReplaceAll(text.String(), "\r\n", "\n"))
}
