//go:build unix

package plugins

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/esbnode/esbnode/pkg/nmr"
	"github.com/esbnode/esbnode/pkg/routing"
)

// pass sends a message that the plugin passes on to the sink.
func (r *rig) pass(id string) error {
	return r.Node("a").Channel().Send(r.t.Context(), subject, &nmr.Message{ID: id, Operation: "send", Body: []byte("sink")})
}

func TestKillingAPluginUnderLoadLosesNoSend(t *testing.T) {
	inEachLanguage(t, func(t *testing.T, p puppet) {
		r := newRig(t, p.install(t, t.TempDir()))
		r.Start("a", "b").Apply("a", app("retry: {attempts: 1}"))
		var sent atomic.Int64
		var finished atomic.Bool
		var sending sync.WaitGroup
		defer sending.Wait()
		defer finished.Store(true)
		for range 8 {
			sending.Go(func() {
				for ; !finished.Load(); time.Sleep(5 * time.Millisecond) {
					if sent.Load() > r.distinct()+500 { // a slow plugin would never catch up
						continue
					}
					if err := r.pass(fmt.Sprint(sent.Add(1))); err != nil {
						t.Error(err)
					}
				}
			})
		}
		for _, node := range []string{"a", "b", "a", "b"} {
			victim := r.awaitSuccessor(identity{node: node})
			// Stopped first, it is sure to die with sends in its hands.
			freeze(t, victim.pid)
			before := sent.Load()
			await(t, "more sends", func() bool { return sent.Load() > before+100 || sent.Load() > r.distinct()+500 })
			must(t, syscall.Kill(victim.pid, syscall.SIGKILL))
			r.awaitSuccessor(victim)
			for id := range sent.Load() {
				r.awaitSeen(fmt.Sprint(id + 1))
			}
		}
		finished.Store(true)
		sending.Wait()
		for id := range sent.Load() {
			r.awaitSeen(fmt.Sprint(id + 1))
		}
		equal(t, "dead letters", len(r.letters()), 0)
		t.Logf("%d sends", sent.Load())
	})
}

func TestAMessageThatKeepsCrashingItsPluginIsBuriedAlone(t *testing.T) {
	inEachLanguage(t, func(t *testing.T, p puppet) {
		r := newRig(t, p.install(t, t.TempDir()))
		r.Start("a").Apply("a", app("retry: {attempts: 1}"))
		for id := range 40 {
			if must(t, r.pass(fmt.Sprint(id))); id == 20 {
				must(t, r.Node("a").Channel().Send(t.Context(), subject, &nmr.Message{ID: "deadly", Operation: "exit"}))
			}
		}
		await(t, "a dead letter", func() bool { return len(r.letters()) > 0 })
		for id := range 40 {
			r.awaitSeen(fmt.Sprint(id))
		}
		letters := r.letters()
		equal(t, "the dead letters", fmt.Sprint(len(letters), " ", letters[0].MessageId, " ", letters[0].Cause.Code), "1 deadly crashed")
	})
}

func TestSlowSendsOutliveADeadlyNeighbour(t *testing.T) {
	t.Parallel()
	r := newRig(t, puppet(puppets["go"]).install(t, t.TempDir()))
	r.Start("a").Apply("a", app("retry: {attempts: 1}"))
	for id := range 2 {
		must(t, r.Node("a").Channel().Send(t.Context(), subject, &nmr.Message{ID: fmt.Sprint(id), Operation: "call", Body: []byte("slow")}))
		r.awaitSeen(fmt.Sprint(id))
	}
	must(t, r.Node("a").Channel().Send(t.Context(), subject, &nmr.Message{ID: "deadly", Operation: "exit"}))
	await(t, "a dead letter", func() bool { return len(r.letters()) > 0 })
	r.awaitSeen("finished 0")
	r.awaitSeen("finished 1")
	letters := r.letters()
	equal(t, "the dead letters", fmt.Sprint(len(letters), " ", letters[0].MessageId), "1 deadly")
}

func TestAFrozenPluginCostsNoAttempt(t *testing.T) {
	t.Parallel()
	r := newRig(t, puppet(puppets["go"]).install(t, t.TempDir()))
	r.Start("a").Apply("a", app("timeout: 4s, retry: {attempts: 1}"))
	freeze(t, r.who("a").pid)
	must(t, r.pass("m"))
	r.awaitSeen("m")
	equal(t, "dead letters", len(r.letters()), 0)
}

func TestAPluginOnItsOwnComesBackAfterAHang(t *testing.T) {
	inEachLanguage(t, func(t *testing.T, p puppet) {
		r := newRig(t, "")
		p.run(t, "ESBNODE_SERVER="+r.Start("a").Node("a").GRPCAddr())
		connections := func() int { return strings.Count(r.Log(), "a plugin has connected") }
		await(t, "the plugin", func() bool { return connections() == 1 })
		r.Apply("a", app(""))
		ctx, cancel := context.WithTimeout(t.Context(), 500*time.Millisecond)
		defer cancel()
		_, err := r.Node("a").Channel().Call(ctx, subject, &nmr.Message{Operation: "deaf"})
		failsWith(t, err, nmr.CodeDeadline)
		await(t, "its return", func() bool { return connections() == 2 })
		r.awaitSuccessor(identity{node: "a"})
	})
}

func TestApplyWaitsForAReplicaToFindThePlugin(t *testing.T) {
	t.Parallel()
	r := newRig(t, "")
	ranked := routing.Rank(subject.Name, []string{"a", "b", "c"})
	r.Start(ranked[:2]...)
	r.Config.PluginsDir = puppet(puppets["go"]).install(t, t.TempDir())
	r.Start(ranked[2]).Apply("a", app("placement: {replicas: 1}"))
	equal(t, "who serves", r.who("a").node, ranked[2])
}

func TestCallsFailOverAsForAFailedNode(t *testing.T) {
	inEachLanguage(t, func(t *testing.T, p puppet) {
		r := newRig(t, p.install(t, t.TempDir()))
		r.Start("a", "b").Apply("a", document("app", `
  services:
    - {name: s, plugin: {name: puppet}, idempotent: true, timeout: 5m}
    - {name: once, plugin: {name: puppet}, timeout: 5m}
    - {name: waiter, probe: {}, timeout: 5m}`))
		victim, cutOff := r.who("a"), make(chan error)
		go func() {
			_, err := r.Node("a").Channel().Call(t.Context(), nmr.Address{Name: "default/once"}, &nmr.Message{ID: "m", Operation: "call", Body: []byte("waiter")})
			cutOff <- err
		}()
		r.awaitSeen("m")
		freeze(t, victim.pid)

		equal(t, "who answered the idempotent call", r.who("a").node, "b")
		failsWith(t, <-cutOff, nmr.CodeOutcomeUnknown, "plugin puppet")
		awaitExit(t, victim.pid)
		r.awaitSuccessor(victim)
		equal(t, "the log names the cause", strings.Contains(r.Log(), "it hangs: a ping went unanswered"), true)
	})
}

func TestAPluginThatAnswersOnlyPingsIsRestarted(t *testing.T) {
	inEachLanguage(t, func(t *testing.T, p puppet) {
		r := newRig(t, p.install(t, t.TempDir()))
		r.Start("a").Apply("a", app(""))
		victim := r.who("a")
		ctx, cancel := context.WithTimeout(t.Context(), 500*time.Millisecond)
		defer cancel()
		_, err := r.Node("a").Channel().Call(ctx, subject, &nmr.Message{Operation: "deaf"})
		failsWith(t, err, nmr.CodeDeadline)
		awaitExit(t, victim.pid)
		r.awaitSuccessor(victim)
	})
}

func TestAnUnhealthyReplicaIsStoodInFor(t *testing.T) {
	inEachLanguage(t, func(t *testing.T, p puppet) {
		r := newRig(t, p.install(t, t.TempDir()))
		r.Start("a", "b").Apply("a", app("placement: {replicas: 1}"))
		host := r.who("a")
		_, err := r.tryCall("a", "sicken", "")
		must(t, err)
		must(t, r.pass("meanwhile"))
		equal(t, "the problems", r.problems("a"), "node "+host.node+": service default/s: plugin puppet says: feeling sick")
		r.awaitSeen("meanwhile")
		equal(t, "the same node serves", r.who("a").node == host.node, false)

		must(t, syscall.Kill(host.pid, syscall.SIGKILL))
		r.awaitSuccessor(host)
		await(t, "the stand-in to go", func() bool {
			a, _ := r.tryWho("a")
			b, _ := r.tryWho("b")
			return a.node == host.node && b.node == host.node
		})
	})
}
