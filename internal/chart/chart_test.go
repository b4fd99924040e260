package chart_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/esbnode/esbnode/internal/chart"
	"github.com/esbnode/esbnode/internal/node/nodetest"
	"github.com/esbnode/esbnode/pkg/client"
	esbnodev1 "github.com/esbnode/esbnode/proto/esbnode/v1"
)

func TestCopyExecutable(t *testing.T) {
	image, folder := t.TempDir(), t.TempDir()
	from, to := filepath.Join(image, "program"), filepath.Join(folder, "plugin")
	for _, version := range []string{"one", "two"} { // an init container may run again
		if err := os.WriteFile(from, []byte(version), 0o600); err != nil {
			t.Fatal(err)
		}
		if err := chart.CopyExecutable(from, to); err != nil {
			t.Fatal(err)
		}
		if got, _ := os.ReadFile(to); string(got) != version {
			t.Errorf("the copy holds %q, want %q", got, version)
		}
	}
	if info, err := os.Stat(to); err != nil || info.Mode().Perm() != 0o555 {
		t.Errorf("the copy is %v, %v", info, err)
	}
	for path, want := range map[string]string{image: "is not a file", from + "-absent": "cannot find"} {
		if err := chart.CopyExecutable(path, to+"-2"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", path, err, want)
		}
	}
	if files, _ := os.ReadDir(folder); len(files) != 1 {
		t.Errorf("the folder holds %v", files)
	}
}

func TestProbe(t *testing.T) {
	cluster := nodetest.New(t).Start("a", "b")
	bus, err := client.Dial(cluster.Node("a").GRPCAddr())
	if err != nil {
		t.Fatal(err)
	}
	defer bus.Close()
	probe := func(url string, progress io.Writer) error {
		err := chart.Probe{Bus: bus, HTTP: http.DefaultClient, URL: url, Progress: progress}.Run(t.Context())
		if left, err := bus.Admin().ListAssemblies(t.Context(), &esbnodev1.ListAssembliesRequest{}); err != nil || len(left.Assemblies) > 0 {
			t.Errorf("it left %v, %v", left, err)
		}
		return err
	}
	for range 2 {
		var progress strings.Builder
		if err := probe("http://"+cluster.Node("b").HTTPAddr(), &progress); err != nil || !strings.Contains(progress.String(), "ok: receive the send") {
			t.Errorf("%v, after:\n%s", err, &progress)
		}
	}
	if dead, err := bus.Admin().ListDeadLetters(t.Context(), &esbnodev1.ListDeadLettersRequest{}); err != nil || len(dead.DeadLetters) > 0 {
		t.Errorf("it left the dead letters %v, %v", dead, err)
	}

	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "welcome") }))
	defer other.Close()
	if err := probe(other.URL, io.Discard); err == nil || !strings.Contains(err.Error(), `200 OK with "welcome"`) {
		t.Errorf("against another server: %v", err)
	}
}
