//go:build unix

package plugins

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/esbnode/esbnode/internal/node/nodetest"
	"github.com/esbnode/esbnode/pkg/nmr"
	esbnodev1 "github.com/esbnode/esbnode/proto/esbnode/v1"
)

func startUnary(b *testing.B) esbnodev1.BusClient {
	check := func(err error) {
		if err != nil {
			b.Fatal(err)
		}
	}
	check(exec.Command("go", "build", "-o", built, "./unary").Run())
	server := exec.CommandContext(b.Context(), filepath.Join(built, "unary"))
	output, err := server.StdoutPipe()
	check(err)
	check(server.Start())
	b.Cleanup(func() { _ = server.Wait() })
	var address string
	_, err = fmt.Fscanln(output, &address)
	check(err)
	conn, err := grpc.NewClient(address, grpc.WithTransportCredentials(insecure.NewCredentials()))
	check(err)
	b.Cleanup(func() { _ = conn.Close() })
	return esbnodev1.NewBusClient(conn)
}

// BenchmarkPluginCall takes turns between the two sides, so that noise hits both alike.
func BenchmarkPluginCall(b *testing.B) {
	const callsPerTurn = 512
	unary, cluster := startUnary(b), nodetest.New(b)
	cluster.Config.PluginsDir = b.TempDir()
	if err := os.Symlink(puppets["go"][0], filepath.Join(cluster.Config.PluginsDir, "puppet")); err != nil {
		b.Fatal(err)
	}
	channel := cluster.Start("a").Node("a").Channel()
	cluster.Apply("a", document("app", "\n  services: [{name: s, plugin: {name: puppet}}]"))

	for _, c := range []struct{ bytes, callers int }{{1 << 10, 1}, {1 << 10, 64}, {64 << 10, 1}, {64 << 10, 64}} {
		b.Run(fmt.Sprintf("%dKiB/%d-callers", c.bytes>>10, c.callers), func(b *testing.B) {
			id, body := nmr.NewID(), make([]byte, c.bytes)
			turn := func(call func() error) time.Duration {
				began := time.Now()
				var calling errgroup.Group
				for range c.callers {
					calling.Go(func() (err error) {
						for i := 0; i < callsPerTurn/c.callers && err == nil; i++ {
							err = call()
						}
						return err
					})
				}
				if err := calling.Wait(); err != nil {
					b.Fatal(err)
				}
				return time.Since(began)
			}
			var plugin, plain time.Duration
			for b.Loop() {
				plugin += turn(func() error {
					_, err := channel.Call(b.Context(), subject, &nmr.Message{ID: id, Operation: "echo", Body: body})
					return err
				})
				plain += turn(func() error {
					_, err := unary.Call(b.Context(), &esbnodev1.CallRequest{Message: &esbnodev1.Message{Id: id, Operation: "echo", Body: body}})
					return err
				})
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(b.N*callsPerTurn)/plugin.Seconds(), "plugin-calls/s")
			b.ReportMetric(float64(b.N*callsPerTurn)/plain.Seconds(), "unary-calls/s")
			b.ReportMetric(plain.Seconds()/plugin.Seconds(), "plugin/unary")
		})
	}
}
