package rig

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"

	"github.com/esbnode/esbnode/pkg/client"
	esbnodev1 "github.com/esbnode/esbnode/proto/esbnode/v1"
)

// Node is one process of a node. A restart makes another.
type Node struct {
	ID string
	// The listeners' addresses and the client are set once the node is ready.
	HTTP, GRPC, Ops string
	Client          *client.Client

	process   *os.Process
	logPath   string
	listening chan struct{}
	exited    chan struct{}
	exit      error
}

func launch(id string, cmd *exec.Cmd, logPath string) (*Node, error) {
	log, err := os.OpenFile(logPath, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o644)
	if err != nil {
		return nil, err
	}
	stderr, err := cmd.StderrPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		_ = log.Close()
		return nil, err
	}
	n := &Node{ID: id, process: cmd.Process, logPath: logPath, listening: make(chan struct{}), exited: make(chan struct{})}
	go func() {
		defer close(n.exited)
		defer log.Close()
		records := io.TeeReader(stderr, log)
		n.learnAddresses(records)
		_, _ = io.Copy(io.Discard, records)
		n.exit = cmd.Wait()
		if n.Client != nil {
			_ = n.Client.Close()
		}
	}()
	return n, nil
}

func (n *Node) learnAddresses(log io.Reader) {
	for lines := bufio.NewScanner(log); lines.Scan(); {
		var record struct{ Msg, HTTP, GRPC, Ops string }
		if json.Unmarshal(lines.Bytes(), &record) != nil || record.Msg != "node is ready" {
			continue
		}
		if c, err := client.Dial(record.GRPC); err == nil {
			n.HTTP, n.GRPC, n.Ops, n.Client = record.HTTP, record.GRPC, record.Ops, c
			close(n.listening)
			return
		}
	}
}

// AwaitReady returns once /readyz says yes.
func (n *Node) AwaitReady(ctx context.Context) error {
	select {
	case <-n.listening:
		return Await(ctx, func() error { return n.Ready(ctx) })
	case <-n.exited:
		return fmt.Errorf("node %s exited before it was ready (%w); see %s", n.ID, n.exit, n.logPath)
	case <-ctx.Done():
		return fmt.Errorf("node %s is not ready (%w); see %s", n.ID, context.Cause(ctx), n.logPath)
	}
}

// URL returns the address of an HTTP inbound.
func (n *Node) URL(path string) string { return "http://" + n.HTTP + path }

// Apply deploys assemblies through the node, and returns once they run.
func (n *Node) Apply(ctx context.Context, source string) error {
	_, err := n.Client.Admin().Apply(ctx, &esbnodev1.ApplyRequest{Source: []byte(source), File: "rig.yaml"})
	return err
}

// Stop sends SIGTERM, and waits for the drain. It fails unless the node exits with status 0.
func (n *Node) Stop(ctx context.Context) error {
	if err := n.process.Signal(syscall.SIGTERM); err != nil {
		return fmt.Errorf("stopping node %s: %w", n.ID, err)
	}
	return n.Wait(ctx)
}

// Wait returns once the process has exited, with an *exec.ExitError unless its status is 0.
func (n *Node) Wait(ctx context.Context) error {
	select {
	case <-n.exited:
		if n.exit != nil {
			return fmt.Errorf("node %s ended with %w; see %s", n.ID, n.exit, n.logPath)
		}
		return nil
	case <-ctx.Done():
		return fmt.Errorf("node %s still runs: %w", n.ID, context.Cause(ctx))
	}
}

// Exited reports whether the process is gone.
func (n *Node) Exited() bool {
	select {
	case <-n.exited:
		return true
	default:
		return false
	}
}

// Kill is kill -9. It returns once the process is gone.
func (n *Node) Kill() {
	_ = n.process.Kill() // fails only if it is gone already
	<-n.exited
}

// Freeze sends SIGSTOP.
func (n *Node) Freeze() error { return n.process.Signal(syscall.SIGSTOP) }

// Thaw sends SIGCONT.
func (n *Node) Thaw() error { return n.process.Signal(syscall.SIGCONT) }

// Log returns what the node has logged so far, in this process and in earlier ones.
func (n *Node) Log() string {
	log, err := os.ReadFile(n.logPath)
	if err != nil {
		return err.Error()
	}
	return string(log)
}
