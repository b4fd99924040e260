//go:build kubernetes

package kube_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/esbnode/esbnode/internal/node/nodetest"
	"github.com/esbnode/esbnode/pkg/nmr"
	esbnodev1 "github.com/esbnode/esbnode/proto/esbnode/v1"
)

func saying(note string) string {
	return nodetest.Assembly("app", fmt.Sprintf("\n  services: [{name: say, probe: {%s}}]", note))
}

func TestAResourceIsDeployedUpdatedAndUndeployed(t *testing.T) {
	r := newRig(t).start("a", "b")
	r.apply(saying("note: one"))
	r.awaitStatus("True Running generation 1 revision 1")
	r.wantAnswer("one")
	r.apply(saying("note: two"))
	r.awaitStatus("True Running generation 2 revision 2")
	r.wantAnswer("two")

	r.kubectl("", "delete", "assembly", "app")
	if _, err := r.call(); nmr.AsFailure(err) == nil || nmr.AsFailure(err).Code != nmr.CodeNotFound {
		t.Errorf("once the resource is gone, a call gets %v", err)
	}
	if got := r.events(); got != "Normal Running\nNormal Running\n" {
		t.Errorf("two nodes gave the events\n%s", got)
	}
}

func TestFailuresShowAndLeaveTheLastRevisionServing(t *testing.T) {
	r := newRig(t)
	r.Config.SecretsDir = t.TempDir()
	r.start("a", "b").apply(saying("note: one"))
	r.awaitStatus("True Running generation 1 revision 1")

	r.apply(saying("nite: two"))
	r.awaitStatus("False Invalid generation 2 revision 1", `spec.services[0].probe.nite: unknown field "nite"`)
	r.apply(saying("note: three, failStart: b"))
	r.awaitStatus("False Failed generation 3", "cannot start on node b", "the change was undone")
	r.apply(saying(`note: "${secret:word}"`))
	r.awaitStatus("False Failed generation 4", "word", "nothing was changed")
	r.wantAnswer("one")

	dir := filepath.Join(r.Config.SecretsDir, r.namespace)
	r.must(os.Mkdir(dir, 0o700))
	r.must(os.WriteFile(filepath.Join(dir, "word"), []byte("four"), 0o600))
	r.awaitStatus("True Running generation 4")
	r.wantAnswer("four")
	for _, event := range []string{"Warning Invalid", "Warning Failed"} {
		if got := r.events(); !strings.Contains(got, event) {
			t.Errorf("the events lack %s:\n%s", event, got)
		}
	}
}

func TestAResourceTakesItsNameFromTheCommand(t *testing.T) {
	r := newRig(t).start("a", "b")
	byCommand := func(node, note string) error {
		_, err := r.Node(node).Admin().Apply(t.Context(), &esbnodev1.ApplyRequest{Source: []byte(saying(note)), Namespace: r.namespace})
		return err
	}
	r.must(byCommand("a", "note: one"))
	r.apply(saying("note: one"))
	r.awaitStatus("True Running generation 1 revision 1")
	for _, node := range []string{"a", "b"} {
		_, deleting := r.Node(node).Admin().Delete(t.Context(), &esbnodev1.DeleteRequest{Namespace: r.namespace, Name: "app"})
		for _, err := range []error{byCommand(node, "note: two"), deleting} {
			if err == nil || !strings.Contains(err.Error(), "belongs to a Kubernetes resource") {
				t.Errorf("node %s: got %v", node, err)
			}
		}
	}

	// A node that does not watch lets the change through, and it is undone.
	r.Config.Kubernetes.Namespaces = nil
	r.Start("blind")
	r.must(byCommand("blind", "note: two"))
	r.awaitStatus("True Running generation 1 revision 3")
	r.wantAnswer("one")
}

func TestStatusFollowsTheNodesWhoeverWritesIt(t *testing.T) {
	r := newRig(t).start("a")
	r.apply(nodetest.Assembly("app", "\n  services: [{name: say, probe: {note: one}, placement: {labels: {node: b}}}]"))
	r.awaitStatus("False Starting generation 1 revision 1", "waits for a live node")
	r.start("b").Kill("a")
	r.awaitStatus("True Running generation 1 revision 1")
}

func TestStatusRecoversFromTroubleThatNoSurveySaw(t *testing.T) {
	r := newRig(t).start("a")
	r.apply(nodetest.Assembly("app", "\n  services: [{name: say, probe: {note: one}, placement: {labels: {node: b}}}]"))
	r.awaitStatus("False Starting generation 1 revision 1", "waits for a live node")
	r.start("b").awaitStatus("True Running") // a survey has just ended
	r.Stop("b")
	r.kubectl("", "annotate", "assembly", "app", "look=now")
	r.awaitStatus("False Starting")
	r.start("b").awaitStatus("True Running")
}

func TestTheBusCarriesOnWithoutTheAPIServer(t *testing.T) {
	r := newRig(t).start("a")
	r.apply(saying("note: one"))
	r.awaitStatus("True Running generation 1 revision 1")

	r.links["a"].cut(true)
	r.apply(saying("note: two"))
	nodetest.Await(t, "the warning", func() bool { return strings.Contains(r.Log(), "cannot watch Kubernetes") })
	r.link("b").cut(true)
	r.start("b").wantAnswer("one")

	// Whichever node is the first to reach it again takes over.
	r.links["b"].cut(false)
	r.awaitStatus("True Running generation 2 revision 2")
	r.wantAnswer("two")
	r.Stop("a", "b")
}

func (r *rig) call() (*nmr.Message, error) {
	return r.Node("a").Channel().Call(context.Background(), nmr.Address{Name: r.namespace + "/say"}, &nmr.Message{})
}

func (r *rig) wantAnswer(want string) {
	r.t.Helper()
	if reply, err := r.call(); err != nil || string(reply.Body) != want {
		r.t.Errorf("got %+v and %v, want %s", reply, err, want)
	}
}
