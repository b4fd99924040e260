package registry

import (
	"crypto/rand"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/esbnode/esbnode/internal/assembly"
	"github.com/esbnode/esbnode/internal/kafka"
	"github.com/esbnode/esbnode/internal/kafka/kafkatest"
	"github.com/esbnode/esbnode/pkg/components"
	wirev1 "github.com/esbnode/esbnode/proto/esbnode/wire/v1"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type webInbound struct {
	Path string `json:"path"`
}

func (w *webInbound) Check(r *components.Report) { r.Claim("/path", w.Path) }

// lab is one cluster's registry topic.
type lab struct {
	*testing.T
	Config
}

func newLab(t *testing.T) lab {
	t.Parallel()
	inbound := components.Describe[webInbound]("Listens.", nil)
	inbound.Clash = strings.EqualFold
	loader, err := assembly.NewLoader(0, components.Component{Name: "web", Inbound: inbound, Service: components.Describe[struct{}]("Serves.", nil)})
	must(t, err)
	return lab{t, Config{
		Kafka: kafkatest.Dial(t, kafkatest.Brokers(t)), Cluster: kafkatest.Cluster(t),
		Loader: loader, MaxAssemblyBytes: 1 << 20, Log: slog.New(slog.DiscardHandler),
	}}
}

// node returns a new reader of the topic.
func (l lab) node() *Registry {
	r, err := Open(l.Context(), l.Config)
	must(l.T, err)
	l.follow(r)
	return r
}

func (l lab) follow(r *Registry) {
	var following sync.WaitGroup
	following.Go(func() { _ = r.Follow(l.Context()) })
	l.Cleanup(following.Wait)
}

func (l lab) sync(r *Registry) *View {
	l.Helper()
	view, err := r.Sync(l.Context())
	must(l.T, err)
	return view
}

// draft makes the next revision of an assembly. A part is a "/path", a "service" or a "service:interface".
func (l lab) draft(view *View, name string, parts ...string) *Revision {
	l.Helper()
	var inbounds, services []string
	for _, part := range parts {
		if service, implements, has := strings.Cut(part, ":"); has {
			services = append(services, fmt.Sprintf("{name: %s, interface: %s, web: {}}", service, implements))
		} else if part[0] == '/' {
			inbounds = append(inbounds, fmt.Sprintf("{web: {path: %s}, to: somewhere}", part))
		} else {
			services = append(services, fmt.Sprintf("{name: %s, web: {}}", part))
		}
	}
	source := fmt.Appendf(nil, "apiVersion: esbnode.dev/v1\nkind: Assembly\nmetadata: {name: %s}\nspec: {inbounds: [%s], services: [%s]}\n",
		name, strings.Join(inbounds, ","), strings.Join(services, ","))
	assemblies, err := l.Loader.Parse("test.yaml", source, "")
	must(l.T, err)
	return view.Draft(assemblies[0])
}

func (l lab) apply(r *Registry, name string, parts ...string) error {
	draft := l.draft(l.sync(r), name, parts...)
	if err := r.Propose(l.Context(), draft.Revision); err != nil {
		return err
	}
	return r.Confirm(l.Context(), draft)
}

// abandon writes a revision as does a proposer that dies before it tidies up.
func (l lab) abandon(r *Registry, draft *Revision) {
	l.Helper()
	value, err := proto.Marshal(&wirev1.RegistryRecord{Version: formatVersion, Content: &wirev1.RegistryRecord_Revision{Revision: draft.Revision}})
	must(l.T, err)
	l.append(r, kafka.Record{Key: fmt.Appendf(nil, "%s%s", revisionPrefix, rand.Text()), Value: value})
}

func (l lab) append(r *Registry, records ...kafka.Record) {
	l.Helper()
	_, err := l.Kafka.Append(l.Context(), r.partition, records...)
	must(l.T, err)
}

// live returns the records that compaction would leave, and the end of the topic.
func (l lab) live(r *Registry) (left kafka.Batch) {
	for end := l.sync(r).Offset; left.Next < end; {
		batch, err := l.Kafka.Fetch(l.Context(), r.partition, left.Next, 0)
		must(l.T, err)
		for _, record := range batch.Records {
			left.Records = slices.DeleteFunc(left.Records, func(old kafka.Record) bool { return slices.Equal(old.Key, record.Key) })
			if record.Value != nil {
				left.Records = append(left.Records, record)
			}
		}
		left.Next = batch.Next
	}
	return left
}

func describe(view *View) string {
	var facts []string
	for name, revision := range view.Assemblies {
		facts = append(facts, fmt.Sprintf("%s#%d", name, revision.Number))
	}
	for name, service := range view.Services {
		facts = append(facts, service.Owner.FullName()+":"+name)
	}
	for node, queue := range view.Queues {
		facts = append(facts, fmt.Sprintf("queue:%s:%v", node, queue.Removing))
	}
	for service := range view.Paused {
		facts = append(facts, "paused:"+service)
	}
	slices.Sort(facts)
	return strings.ReplaceAll(strings.Join(facts, " "), "default/", "")
}

// want checks what r sees, what a new reader sees, and what one would see after compaction.
func (l lab) want(r *Registry, want string) {
	l.Helper()
	late, err := Open(l.Context(), l.Config)
	must(l.T, err)
	for reader, view := range map[string]*View{
		"an old reader": l.sync(r), "a new reader": l.sync(l.node()), "a reader after compaction": late.advance(late.View(), l.live(r)),
	} {
		if got := describe(view); got != want {
			l.Fatalf("%s sees %q, want %q", reader, got, want)
		}
	}
}
