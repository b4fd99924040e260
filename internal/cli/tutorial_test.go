package cli

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
)

var (
	// A passage is some prose and the fenced block after it.
	passage  = regexp.MustCompile("(?ms)(.*?)^```(\\w+)\n(.*?)^```$")
	codeSpan = regexp.MustCompile("`([^`]+)`")
	word     = regexp.MustCompile(`'[^']*'|\S+`)
	// varying is what differs in each run: addresses and ids.
	varying = regexp.MustCompile(`127\.0\.0\.1:\d+|\b[0-9a-f]{20,32}\b`)
	// loose is what a shown output need not match to the letter: those, an ellipsis, an age and a table's padding.
	loose = regexp.MustCompile(varying.String() + `|(?m:^\.\.\.\n)|\.\.\.|\b\d+s\b| +`)
)

// TestTutorial follows docs/tutorial.md as a reader does. A console block is run, and its output
// compared. Any other block is written to, or patches, the file that the prose before it names.
func TestTutorial(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile("../../docs/tutorial.md")
	if err != nil {
		t.Fatal(err)
	}
	r := &reader{T: t, dir: t.TempDir(), actual: map[string]string{}}
	passages := passage.FindAllStringSubmatch(strings.ReplaceAll(string(page), "\r\n", "\n"), -1)
	if fences := strings.Count(string(page), "```"); len(passages) == 0 || fences != 2*len(passages) {
		t.Fatalf("found %d blocks among %d fences", len(passages), fences)
	}
	for _, p := range passages {
		prose, language, block := p[1], p[2], p[3]
		if strings.Contains(prose, "Stop `esbnode dev`") {
			r.stopAll()
		}
		if language != "console" {
			spans := codeSpan.FindAllStringSubmatch(prose, -1)
			r.edit(filepath.Join(r.dir, spans[len(spans)-1][1]), language, block)
			continue
		}
		for _, step := range regexp.MustCompile(`(?m)^\$ `).Split(strings.ReplaceAll(block, "\\\n", ""), -1)[1:] {
			command, shown, _ := strings.Cut(step, "\n")
			r.run(command, shown)
		}
	}
	r.stopAll()
}

type reader struct {
	*testing.T
	dir string
	// actual has this run's values for the page's addresses and ids, as learnt from outputs.
	actual  map[string]string
	daemons []*exec.Cmd
}

func (r *reader) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *reader) read(path string) string {
	text, err := os.ReadFile(path)
	r.must(err)
	return string(text)
}

func (r *reader) edit(path, language, text string) {
	if language == "diff" {
		var before, after string
		for line := range strings.Lines(text) {
			if line[0] != '+' {
				before += line[1:]
			}
			if line[0] != '-' {
				after += line[1:]
			}
		}
		if text = r.read(path); strings.Count(text, before) != 1 {
			r.Fatalf("%s does not have these lines once:\n%s", path, before)
		}
		text = strings.Replace(text, before, after, 1)
	}
	r.must(os.MkdirAll(filepath.Dir(path), 0o700))
	r.must(os.WriteFile(path, []byte(text), 0o600))
}

func (r *reader) run(command, shown string) {
	args := word.FindAllString(command, -1)
	for i, arg := range args {
		args[i] = varying.ReplaceAllStringFunc(strings.Trim(arg, "'"), func(onPage string) string {
			if strings.HasSuffix(args[i-1], "-listen") {
				return freePort
			}
			return r.valueOf(onPage)
		})
	}
	// Only what changes nothing is repeated until it shows the output.
	var output func() string
	repeat := true
	switch {
	case args[0] == "curl":
		output, repeat = func() string { return r.curl(args[1:]) }, !slices.Contains(args, "-d")
	case args[0] != "esbnode":
		r.Fatalf("cannot run %s", command)
	case slices.Contains([]string{"dev", "broker", "run"}, args[1]):
		output, shown = r.start(args[1:]), shown+"...\n"
	default:
		output, repeat = func() string { return r.esbnode(args[1:], strings.HasPrefix(shown, "esbnode:")) }, args[1] == "get"
	}
	for deadline := time.Now().Add(patience); ; time.Sleep(20 * time.Millisecond) {
		got := output()
		if r.matches(shown, got) {
			return
		}
		if !repeat || time.Now().After(deadline) {
			r.Fatalf("$ %s\n%s\nbut the page shows:\n%s", command, got, shown)
		}
	}
}

func (r *reader) valueOf(onPage string) string {
	if r.actual[onPage] == "" {
		r.Fatalf("no output has shown %s yet", onPage)
	}
	return r.actual[onPage]
}

// matches holds an address or an id to its earlier value, and learns the new ones.
func (r *reader) matches(shown, got string) bool {
	var fresh []string
	literals, pattern := loose.Split(shown, -1), `\A`
	for i, part := range loose.FindAllString(shown, -1) {
		pattern += regexp.QuoteMeta(literals[i])
		switch {
		case r.actual[part] != "":
			pattern += regexp.QuoteMeta(r.actual[part])
		case varying.MatchString(part):
			pattern, fresh = pattern+"("+varying.String()+")", append(fresh, part)
		case part == "...\n":
			pattern += `(?:.*\n)*`
		case part == "...":
			pattern += ".*"
		case part[0] == ' ':
			pattern += " +"
		default:
			pattern += `\d+s`
		}
	}
	pattern += regexp.QuoteMeta(literals[len(literals)-1]) + `\z`
	match := regexp.MustCompile(pattern).FindStringSubmatch(strings.TrimSuffix(got, "\n") + "\n")
	if match == nil {
		return false
	}
	for i, onPage := range fresh {
		r.actual[onPage] = match[i+1]
	}
	return true
}

// command moves the default listeners to free ports.
func (r *reader) command(args []string) *exec.Cmd {
	cmd := exec.Command("esbnode", args...)
	cmd.Dir, cmd.Env = r.dir, []string{"GORACE=atexit_sleep_ms=0", "ESBNODE_DRAIN_DELAY=0"}
	for _, listener := range []string{"", "HTTP_", "GRPC_", "OPS_"} {
		cmd.Env = append(cmd.Env, "ESBNODE_"+listener+"LISTEN="+freePort)
	}
	return cmd
}

func (r *reader) esbnode(args []string, fails bool) string {
	cmd := r.command(args)
	cmd.Env = append(cmd.Env, "ESBNODE_SERVER="+r.valueOf("127.0.0.1:9090"))
	output, err := cmd.CombinedOutput()
	if (err != nil) != fails {
		r.Fatalf("esbnode %q ended with the error %v:\n%s", args, err, output)
	}
	return string(output)
}

// start returns what reads the process's output so far.
func (r *reader) start(args []string) func() string {
	out, err := os.CreateTemp(r.dir, "output")
	r.must(err)
	defer out.Close()
	cmd := r.command(args)
	cmd.Stdout, cmd.Stderr = out, out
	r.must(cmd.Start())
	r.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	r.daemons = append(r.daemons, cmd)
	return func() string { return r.read(out.Name()) }
}

// stopAll presses Ctrl-C in each terminal, the latest first.
func (r *reader) stopAll() {
	for _, cmd := range slices.Backward(r.daemons) {
		r.must(cmd.Process.Signal(os.Interrupt))
		r.must(cmd.Wait())
	}
	r.daemons = nil
	clear(r.actual)
}

// curl stands in for "curl [-i|-s] URL [-d BODY] [| grep TEXT]", so that only Go is needed.
func (r *reader) curl(args []string) string {
	var url, body, only string
	method, withHead := http.MethodGet, false
	for i := 0; i < len(args); i++ {
		switch args[i] {
		case "-s", "|":
		case "-i":
			withHead = true
		case "-d":
			i++
			method, body = http.MethodPost, args[i]
		case "grep":
			i++
			only = args[i]
		default:
			url += args[i]
		}
	}
	request, err := http.NewRequestWithContext(r.Context(), method, "http://"+url, strings.NewReader(body))
	r.must(err)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	response, err := http.DefaultClient.Do(request)
	r.must(err)
	defer response.Body.Close()
	var text strings.Builder
	if withHead {
		fmt.Fprintln(&text, response.Proto, response.Status)
		r.must(response.Header.Write(&text))
		text.WriteString("\n")
	}
	_, err = io.Copy(&text, response.Body)
	r.must(err)
	lines := slices.Collect(strings.Lines(strings.ReplaceAll(text.String(), "\r\n", "\n")))
	return strings.Join(slices.DeleteFunc(lines, func(line string) bool { return !strings.Contains(line, only) }), "")
}
