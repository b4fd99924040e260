package kube

import (
	"fmt"
	"os"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/esbnode/esbnode/internal/cluster"
)

// A process cannot learn its container's id, and a pod's name outlives its containers. But each
// container has its own termination log, which the kubelet reports once it has ended. So a node
// writes its incarnation there beforehand, and no report can be mistaken for one of its successor.
const (
	terminationLog = "/dev/termination-log"
	epitaph        = "node %s incarnation %d"
)

var pods = schema.GroupVersionResource{Version: "v1", Resource: "pods"}

// WatchPeers announces the failure of each peer whose container ends, and lets the peers do the same for this node.
func (a *Agent) WatchPeers(node string, c *cluster.Cluster) {
	if a.cfg.Peers == "" {
		return
	}
	a.watching.Go(func() { a.keepEpitaph(node, c) })
	a.watch(watcher{resource: pods, namespace: a.namespace, selector: a.cfg.Peers, seen: func(pod *sighting) {
		for _, ending := range pod.endings {
			var (
				peer        string
				incarnation uint64
			)
			if _, err := fmt.Sscanf(ending, epitaph, &peer, &incarnation); err == nil {
				c.Terminated(peer, incarnation)
			}
		}
	}})
}

func (a *Agent) keepEpitaph(node string, c *cluster.Cluster) {
	for written := uint64(0); ; {
		changed := c.Changed()
		if incarnation := c.Incarnation(); incarnation != written {
			if err := overwrite(terminationLog, fmt.Sprintf(epitaph, node, incarnation)); err != nil {
				a.log.Warn("peers will learn of this node's crash only by its silence", "error", err)
				return
			}
			written = incarnation
		}
		select {
		case <-changed:
		case <-a.life.Done():
			return
		}
	}
}

// overwrite creates no file, since one that the kubelet did not mount would be litter.
func overwrite(path, text string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_TRUNC, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = file.WriteString(text)
	return err
}

// endingsOf also looks at the last state, since a container that restarts at once is never reported as terminated.
func endingsOf(pod *unstructured.Unstructured) (endings []string) {
	field, _, _ := unstructured.NestedFieldNoCopy(pod.Object, "status", "containerStatuses")
	containers, _ := field.([]any)
	for _, container := range containers {
		status, _ := container.(map[string]any)
		for _, state := range []string{"state", "lastState"} {
			if message, _, _ := unstructured.NestedString(status, state, "terminated", "message"); message != "" {
				endings = append(endings, message)
			}
		}
	}
	return endings
}
