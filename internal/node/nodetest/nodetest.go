// Package nodetest runs a whole cluster inside a test's process, on the Kafka that kafkatest gives.
package nodetest

import (
	"bytes"
	"context"
	"log/slog"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/esbnode/esbnode/internal/kafka/kafkatest"
	"github.com/esbnode/esbnode/internal/node"
	esbnodev1 "github.com/esbnode/esbnode/proto/esbnode/v1"
)

// Patience bounds every wait for a condition. A passing test never uses it up.
const Patience = time.Minute

// Cluster is a set of nodes that are stopped after the test.
type Cluster struct {
	// Config is what each node starts from.
	Config node.Config

	t testing.TB

	mu    sync.Mutex
	nodes map[string]*node.Node
	log   bytes.Buffer
}

// New returns a cluster with no nodes.
func New(t testing.TB) *Cluster {
	t.Helper()
	c := &Cluster{t: t, nodes: map[string]*node.Node{}, Config: node.Defaults()}
	c.Config.Kafka.Brokers, c.Config.Cluster = kafkatest.Brokers(t), kafkatest.Cluster(t)
	c.Config.HTTPListen, c.Config.GRPCListen, c.Config.OpsListen = "127.0.0.1:0", "127.0.0.1:0", "127.0.0.1:0"
	c.Config.DrainDelay = 0
	c.Config.Log = slog.New(slog.NewTextHandler(logWriter{c}, &slog.HandlerOptions{Level: slog.LevelDebug}))
	t.Cleanup(func() {
		for id := range c.nodes {
			c.Kill(id)
		}
		if t.Failed() {
			t.Logf("the nodes' log:\n%s", c.Log())
		}
	})
	return c
}

type logWriter struct{ *Cluster }

func (w logWriter) Write(line []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.log.Write(line)
}

// Log returns all that the nodes have logged.
func (c *Cluster) Log() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.log.String()
}

// Start starts nodes, and returns once every running node knows them and their routes.
func (c *Cluster) Start(ids ...string) *Cluster {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	var starting errgroup.Group
	for _, id := range ids {
		config := c.Config
		config.ID = id
		starting.Go(func() error {
			n, err := node.Start(ctx, config)
			if err == nil {
				c.mu.Lock()
				c.nodes[id] = n
				c.mu.Unlock()
			}
			return err
		})
	}
	if err := starting.Wait(); err != nil {
		c.t.Fatal(err)
	}
	for _, id := range ids {
		for peer := range c.nodes {
			Await(c.t, id+" to know "+peer, func() bool { return c.View(id, peer).GetState() == "live" })
		}
		// To answer, each peer first reads all that this node has.
		if _, err := c.Node(id).Admin().ListAssemblies(ctx, &esbnodev1.ListAssembliesRequest{}); err != nil {
			c.t.Fatal(err)
		}
	}
	return c
}

// Node returns a running node.
func (c *Cluster) Node(id string) *node.Node {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.nodes[id]
}

// View returns what one node knows of another, or nil.
func (c *Cluster) View(viewer, id string) *esbnodev1.Node {
	list, _ := c.Node(viewer).Admin().ListNodes(context.Background(), &esbnodev1.ListNodesRequest{})
	for _, n := range list.GetNodes() {
		if n.Id == id {
			return n
		}
	}
	return nil
}

// Stop drains nodes, all at once, and stops them.
func (c *Cluster) Stop(ids ...string) {
	c.t.Helper()
	var stopping errgroup.Group
	for _, id := range ids {
		n := c.Take(id)
		stopping.Go(func() error { return n.Stop(context.Background()) })
	}
	if err := stopping.Wait(); err != nil {
		c.t.Error(err)
	}
}

// Kill stops nodes as a crash would.
func (c *Cluster) Kill(ids ...string) {
	for _, id := range ids {
		c.Take(id).Abort()
	}
}

// Take hands a running node over to the caller, who is to stop it.
func (c *Cluster) Take(id string) *node.Node {
	c.mu.Lock()
	defer c.mu.Unlock()
	defer delete(c.nodes, id)
	return c.nodes[id]
}

// TryApply applies a file through a node.
func (c *Cluster) TryApply(id, source string) (*esbnodev1.ApplyResponse, error) {
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	return c.Node(id).Admin().Apply(ctx, &esbnodev1.ApplyRequest{File: "test.yaml", Source: []byte(source)})
}

// Apply is TryApply for a file that must run.
func (c *Cluster) Apply(id, source string) *esbnodev1.ApplyResponse {
	c.t.Helper()
	response, err := c.TryApply(id, source)
	if err != nil {
		c.t.Fatal(err)
	}
	return response
}

// Assembly returns a document whose spec is the given YAML. That starts on line 5.
func Assembly(name, spec string) string {
	return "apiVersion: esbnode.dev/v1\nkind: Assembly\nmetadata: {name: " + name + "}\nspec:" + spec + "\n"
}

// Await fails the test unless the condition comes to hold.
func Await(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for giveUp := time.Now().Add(Patience); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(giveUp) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}
