//go:build unix

package plugins

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/esbnode/esbnode/internal/components/plugin"
	"github.com/esbnode/esbnode/pkg/components/componenttest"
	"github.com/esbnode/esbnode/pkg/nmr"
)

func hasBody(want string) func(*nmr.Message) error {
	return func(m *nmr.Message) error {
		if string(m.Body) != want {
			return fmt.Errorf("the body is %q", m.Body)
		}
		return nil
	}
}

// drop leaves a file for the inbound, and waits until it is done.
func drop(ctx context.Context, dir string) error {
	path := filepath.Join(dir, nmr.NewID())
	if err := os.WriteFile(path, []byte("a file"), 0o600); err != nil {
		return err
	}
	if err := os.Rename(path, path+".new"); err != nil {
		return err
	}
	defer os.Remove(path + ".new")
	for ; ctx.Err() == nil; time.Sleep(5 * time.Millisecond) {
		if _, err := os.Stat(path + ".new.done"); err == nil {
			return nil
		}
	}
	return ctx.Err()
}

func TestThePluginPassesTheComponentSuite(t *testing.T) {
	inEachLanguage(t, func(t *testing.T, p puppet) {
		host := plugin.NewHost(plugin.Config{Node: "a", Log: slog.New(slog.NewTextHandler(t.Output(), nil))})
		folder, err := host.Supervise(t.Context(), p.install(t, t.TempDir()))
		must(t, err)
		defer folder.Close(t.Context())
		defer host.Close()

		t.Run("service", func(t *testing.T) {
			componenttest.Service(t, host.Component(), componenttest.ServiceCase{
				Settings: `{"name": "puppet", "config": {"greeting": "Hi"}}`,
				Request:  &nmr.Message{Body: []byte("Ada")}, Check: hasBody("Hi, Ada"),
				Blocking: &nmr.Message{Operation: "block"},
			})
		})
		dir := t.TempDir()
		t.Run("inbound", func(t *testing.T) {
			componenttest.Inbound(t, host.Component(), componenttest.InboundCase{
				Settings: fmt.Sprintf(`{"name": "puppet", "config": {"dir": %q}}`, dir),
				Trigger:  func(ctx context.Context) error { return drop(ctx, dir) }, Check: hasBody("a file"),
			})
		})
	})
}
