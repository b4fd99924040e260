package registry

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/esbnode/esbnode/internal/kafka"
	wirev1 "github.com/esbnode/esbnode/proto/esbnode/wire/v1"
)

func wantClash(t *testing.T, err error, want string) {
	t.Helper()
	if clash, ok := errors.AsType[*Clash](err); !ok || clash.Error() != want {
		t.Fatalf("got %v, want the clash %q", err, want)
	}
}

func TestEarlierRevisionWinsAndLastGoodOneStays(t *testing.T) {
	l := newLab(t)
	r := l.node()
	must(t, l.apply(r, "a", "x", "/orders"))
	must(t, l.apply(r, "b", "y"))
	stale := l.draft(l.sync(r), "b", "stale")

	wantClash(t, l.apply(r, "b", "y", "x"), `service "default/x" belongs to assembly default/a`)
	wantClash(t, l.apply(r, "b", "y", "/ORDERS"), `web inbound "/ORDERS" clashes with "/orders", which belongs to assembly default/a`)
	l.want(r, "a#1 a:x b#1 b:y")

	must(t, l.apply(r, "a", "z", "/orders"))
	must(t, l.apply(r, "b", "x"))
	wantClash(t, r.Propose(t.Context(), stale.Revision), "assembly default/b was changed by somebody else at the same time")
	l.want(r, "a#2 a:z b#2 b:x")
	if left := len(l.live(r).Records); left != 2 {
		t.Fatalf("%d records are left for two assemblies", left)
	}
}

func TestARevisionIsKeptUntilItsSuccessorIsConfirmed(t *testing.T) {
	l := newLab(t)
	r := l.node()
	must(t, l.apply(r, "a", "x"))
	for _, service := range []string{"y", "z"} {
		must(t, r.Propose(t.Context(), l.draft(l.sync(r), "a", service).Revision))
	}
	must(t, l.apply(r, "b", "other"))
	view := l.sync(l.node())
	if view.LastGood("default/a").Number != 1 || !view.MayReturn("default/x") || view.MayReturn("default/y") {
		t.Fatalf("the last good revision is %v", view.LastGood("default/a"))
	}
	must(t, r.Confirm(t.Context(), view.Assemblies["default/a"]))
	if view = r.View(); view.LastGood("default/a") != nil || view.MayReturn("default/x") {
		t.Fatal("it is still kept")
	}
	l.want(r, "a#3 a:z b#1 b:other")
}

func TestRacingProposersAgree(t *testing.T) {
	l := newLab(t)
	nodes := []*Registry{l.node(), l.node(), l.node()}
	for round := range 20 {
		service, view := fmt.Sprint("s", round), l.sync(nodes[0])
		drafts := []*Revision{l.draft(view, "a", service), l.draft(view, "a", service, "extra"), l.draft(view, "b", service)}
		errs := make([]error, len(nodes))
		var racing sync.WaitGroup
		for i, node := range nodes {
			racing.Go(func() { errs[i] = node.Propose(t.Context(), drafts[i].Revision) })
		}
		racing.Wait()
		for i, err := range errs {
			if _, lost := errors.AsType[*Clash](err); !lost {
				must(t, err)
			}
			for _, node := range nodes {
				if stands := slices.Equal(l.sync(node).Services["default/"+service].Owner.Source, drafts[i].Source); stands != (err == nil) {
					t.Fatalf("proposal %d stands: %v, and its proposer heard %v", i, stands, err)
				}
			}
		}
	}
	l.want(nodes[1], describe(l.sync(nodes[0])))
}

func TestLoserHearsWhyAfterAnotherNodeHasErasedIt(t *testing.T) {
	l := newLab(t)
	quick := l.node()
	must(t, l.apply(quick, "a", "x"))
	slow, err := Open(t.Context(), l.Config)
	must(t, err)
	before, heard := l.sync(quick), make(chan error, 1)
	loser := l.draft(before, "b", "x")
	go func() { heard <- slow.Propose(t.Context(), loser.Revision) }()
	_, err = quick.Await(t.Context(), before.Offset+1)
	must(t, err)
	must(t, l.apply(quick, "c", "y"))
	l.follow(slow)
	wantClash(t, <-heard, `service "default/x" belongs to assembly default/a`)
}

func TestRemovalRevivesNeitherLosersNorOldRevisions(t *testing.T) {
	l := newLab(t)
	r := l.node()
	must(t, l.apply(r, "a", "x"))
	l.abandon(r, l.draft(l.sync(r), "b", "x"))
	l.abandon(r, l.draft(l.sync(r), "a", "y"))
	l.want(r, "a#2 a:y")
	must(t, r.Remove(t.Context(), l.sync(r).Assemblies["default/a"]))
	l.want(r, "")
	must(t, l.apply(r, "a", "x"))
	l.want(r, "a#1 a:x")
}

// A batch of tombstones may be stored only in part.
func TestTidyingChangesNothingAtAnyStep(t *testing.T) {
	l := newLab(t)
	r := l.node()
	for _, revision := range [][]string{{"a", "x"}, {"b", "x"}, {"a", "y"}, {"c", "x"}, {"d", "y"}, {"a", "z"}} {
		l.abandon(r, l.draft(l.sync(r), revision[0], revision[1]))
	}
	waste := l.sync(r).waste(l.sync(r).Assemblies["default/a"])
	for _, key := range waste {
		must(t, r.erase(t.Context(), key))
		l.want(r, "a#3 a:z c#1 c:x")
	}
	if len(waste) != 4 {
		t.Fatalf("the waste is %q", waste)
	}
}

func TestRemovalSparesANewerRevision(t *testing.T) {
	l := newLab(t)
	r := l.node()
	must(t, l.apply(r, "a", "x"))
	old := r.View().Assemblies["default/a"]
	must(t, l.apply(r, "a", "y"))
	must(t, r.Remove(t.Context(), old))
	l.want(r, "a#2 a:y")
}

func TestQueuesAndPausedServices(t *testing.T) {
	l, ctx := newLab(t), t.Context()
	r := l.node()
	must(t, errors.Join(r.SetQueue(ctx, &wirev1.Queue{Node: "m"}), r.SetQueue(ctx, &wirev1.Queue{Node: "n"}), r.SetPaused(ctx, "default/x", true)))
	before := r.View()
	must(t, r.SetQueue(ctx, &wirev1.Queue{Node: "n", Removing: true}))
	l.want(r, "paused:x queue:m:false queue:n:true")
	must(t, errors.Join(r.DropQueue(ctx, "n"), r.SetPaused(ctx, "default/x", false)))
	l.want(r, "queue:m:false")

	<-before.Superseded()
	if got := describe(before); got != "paused:x queue:m:false queue:n:false" {
		t.Fatalf("an earlier view has become %q", got)
	}
}

func TestResolvePrefersAServiceToAnInterface(t *testing.T) {
	l := newLab(t)
	r := l.node()
	must(t, errors.Join(l.apply(r, "a", "y:both", "z:plain"), l.apply(r, "b", "x:both", "plain")))
	view := r.View()
	got := fmt.Sprint(view.Resolve("default/both"), view.Resolve("default/plain"), view.Resolve("default/none"), view.Names())
	if got = strings.ReplaceAll(got, "default/", ""); got != "[x y] [plain] [] [both plain x y z]" {
		t.Fatalf("got %s", got)
	}
}

func TestVetTriesDraftsInOrderAndChangesNothing(t *testing.T) {
	l := newLab(t)
	r := l.node()
	must(t, l.apply(r, "a", "x"))
	view := r.View()
	release, take, huge := l.draft(view, "a", "y"), l.draft(view, "b", "x"), l.draft(view, "c", "z")
	_, err := r.Vet(view.Catalog, []*Revision{release, take})
	must(t, err)
	refused, err := r.Vet(view.Catalog, []*Revision{take, release})
	if wantClash(t, err, `service "default/x" belongs to assembly default/a`); refused != take {
		t.Errorf("%s is refused", refused.FullName())
	}
	huge.Source = make([]byte, maxSourceBytes)
	if _, err := r.Vet(view.Catalog, []*Revision{huge}); err == nil || !strings.Contains(err.Error(), "its limits are") {
		t.Errorf("got %v", err)
	}
	l.want(r, "a#1 a:x")
}

func TestUnreadableRecordsStopNothing(t *testing.T) {
	l := newLab(t)
	r := l.node()
	l.append(r, kafka.Record{Key: []byte("revision/junk"), Value: []byte("\xff")}, kafka.Record{Key: []byte("queue/junk"), Value: []byte{}})
	later := l.draft(l.sync(r), "a", "x")
	later.Source = []byte(`{"apiVersion": "esbnode.dev/v9"}`)
	must(t, r.Propose(t.Context(), later.Revision))
	l.want(r, "a#1 a:x") // or the sends of x would become dead letters
	if revision := r.View().Assemblies["default/a"]; revision.Unreadable == nil || revision.Assembly != nil {
		t.Fatalf("got %+v", revision)
	}
}
