package rig

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

// Cluster starts nodes that belong together. It is safe for concurrent use.
type Cluster struct {
	// Binary is what Build returned.
	Binary string
	// Name starts the names of the cluster's topics.
	Name    string
	Brokers []string
	// Dir takes the logs. Every process of a node appends to <id>.log.
	Dir string

	mu    sync.Mutex
	nodes []*Node
}

// Start runs a node, and returns once it is ready. The node has free ports and otherwise the
// default settings, with flags on top. A --kafka among them replaces the cluster's brokers.
func (c *Cluster) Start(ctx context.Context, id string, flags ...string) (*Node, error) {
	n, err := c.Launch(id, flags...)
	if err != nil {
		return nil, err
	}
	if err := n.AwaitReady(ctx); err != nil {
		n.Kill()
		return nil, err
	}
	return n, nil
}

// Launch is Start without the wait.
func (c *Cluster) Launch(id string, flags ...string) (*Node, error) {
	const anyPort = "127.0.0.1:0"
	cmd := exec.Command(c.Binary, append([]string{
		"run", "--node-id", id, "--cluster", c.Name, "--log-format", "json",
		"--http-listen", anyPort, "--grpc-listen", anyPort, "--ops-listen", anyPort,
	}, flags...)...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "ESBNODE_") })
	cmd.Env = append(cmd.Env, "ESBNODE_KAFKA="+strings.Join(c.Brokers, ","))
	cmd.SysProcAttr = endWithParent()

	n, err := launch(id, cmd, filepath.Join(c.Dir, id+".log"))
	if err != nil {
		return nil, fmt.Errorf("starting node %s: %w", id, err)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.nodes = append(c.nodes, n)
	return n, nil
}

// Close kills the nodes that still run.
func (c *Cluster) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, n := range c.nodes {
		n.Kill()
	}
}
