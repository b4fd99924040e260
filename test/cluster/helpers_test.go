package cluster

import (
	"context"
	"io"
	"maps"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"

	"github.com/esbnode/esbnode/internal/node/nodetest"
	"github.com/esbnode/esbnode/pkg/client"
	"github.com/esbnode/esbnode/pkg/nmr"
	esbnodev1 "github.com/esbnode/esbnode/proto/esbnode/v1"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type place = nodetest.Place

var (
	await    = nodetest.Await
	document = nodetest.Assembly
)

// rig is a cluster, with what a user would do to it.
type rig struct {
	*nodetest.Cluster
	t *testing.T
}

func newRig(t *testing.T, serve nodetest.Probe) rig {
	t.Helper()
	t.Parallel()
	return rig{nodetest.New(t).Provide(serve), t}
}

// whereabouts replies with the node and the note.
func whereabouts(_ context.Context, at place, _ *nmr.Exchange) (*nmr.Message, error) {
	return &nmr.Message{Body: []byte(strings.TrimSpace(at.Node + " " + at.Note))}, nil
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func failsWith(t *testing.T, err error, code string, texts ...string) {
	t.Helper()
	failure := nmr.AsFailure(err)
	if failure == nil || failure.Code != code {
		t.Fatalf("got %v, want the code %s", err, code)
	}
	for _, text := range texts {
		if !strings.Contains(failure.Message, text) {
			t.Errorf("%q lacks %q", failure.Message, text)
		}
	}
}

func receive[T any](t *testing.T, from <-chan T) (value T) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), nodetest.Patience)
	defer cancel()
	select {
	case value = <-from:
	case <-ctx.Done():
		t.Fatal("nothing came")
	}
	return value
}

func address(text string) nmr.Address {
	to, err := nmr.ParseAddress("", text)
	if err != nil {
		panic(err)
	}
	return to
}

func (r rig) tryCall(from, to string) (string, error) {
	reply, err := r.Node(from).Channel().Call(r.t.Context(), address(to), &nmr.Message{})
	if err != nil {
		return "", err
	}
	return string(reply.Body), nil
}

func (r rig) call(from, to string) string {
	r.t.Helper()
	reply, err := r.tryCall(from, to)
	must(r.t, err)
	return reply
}

// send sends a message for each id, with the id as its body.
func (r rig) send(from, to string, ids ...string) {
	r.t.Helper()
	for _, id := range ids {
		must(r.t, r.Node(from).Channel().Send(r.t.Context(), address(to), &nmr.Message{ID: id, Body: []byte(id)}))
	}
}

func numbered(prefix string, n int) (ids []string) {
	for i := range n {
		ids = append(ids, prefix+strconv.Itoa(i))
	}
	return ids
}

// admin goes through gRPC, as the commands do.
func (r rig) admin(id string) esbnodev1.AdminClient {
	r.t.Helper()
	c, err := client.Dial(r.Node(id).GRPCAddr())
	must(r.t, err)
	r.t.Cleanup(func() { _ = c.Close() })
	return c.Admin()
}

func (r rig) letters(id string) []*esbnodev1.DeadLetter {
	r.t.Helper()
	page, err := r.Node(id).Admin().ListDeadLetters(r.t.Context(), &esbnodev1.ListDeadLettersRequest{WithMessages: true, PageSize: 1000})
	must(r.t, err)
	return page.DeadLetters
}

func (r rig) awaitLetters(id string, n int) []*esbnodev1.DeadLetter {
	r.t.Helper()
	await(r.t, "dead letters", func() bool { return len(r.letters(id)) >= n })
	letters := r.letters(id)
	equal(r.t, "dead letters", len(letters), n)
	return letters
}

// hosts returns the nodes that one node knows to provide a service.
func (r rig) hosts(viewer, service string) string {
	r.t.Helper()
	list, err := r.Node(viewer).Admin().ListServices(r.t.Context(), &esbnodev1.ListServicesRequest{})
	must(r.t, err)
	for _, s := range list.Services {
		if s.Name == service {
			return strings.Join(s.Nodes, " ")
		}
	}
	return ""
}

func (r rig) assemblies(id string) []*esbnodev1.Assembly {
	r.t.Helper()
	list, err := r.Node(id).Admin().ListAssemblies(r.t.Context(), &esbnodev1.ListAssembliesRequest{})
	must(r.t, err)
	return list.Assemblies
}

type response struct {
	*http.Response
	body string
}

// plain neither unpacks a response nor keeps a connection.
var plain = &http.Client{Transport: &http.Transport{DisableCompression: true, DisableKeepAlives: true}}

func fetch(t *testing.T, method, url, body string, headers ...string) response {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body))
	must(t, err)
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		request.Header.Add(name, value)
	}
	got, err := plain.Do(request)
	must(t, err)
	defer got.Body.Close()
	text, err := io.ReadAll(got.Body)
	must(t, err)
	return response{got, string(text)}
}

func (r rig) http(id, method, path, body string, headers ...string) response {
	r.t.Helper()
	return fetch(r.t, method, "http://"+r.Node(id).HTTPAddr()+path, body, headers...)
}

// metric sums the node's series whose name and labels start with prefix.
func (r rig) metric(id, prefix string) float64 {
	r.t.Helper()
	sum, _ := r.scrape(id, prefix)
	return sum
}

func (r rig) scrape(id, prefix string) (sum float64, found bool) {
	r.t.Helper()
	for line := range strings.Lines(fetch(r.t, "GET", "http://"+r.Node(id).OpsAddr()+"/metrics", "").body) {
		if fields := strings.Fields(line); strings.HasPrefix(line, prefix) {
			value, err := strconv.ParseFloat(fields[len(fields)-1], 64)
			must(r.t, err)
			sum, found = sum+value, true
		}
	}
	return sum, found
}

// tally counts what providers see.
type tally struct {
	mu     sync.Mutex
	counts map[string]int
}

func (c *tally) add(key string) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.counts == nil {
		c.counts = map[string]int{}
	}
	c.counts[key]++
	return c.counts[key]
}

func (c *tally) all() map[string]int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return maps.Clone(c.counts)
}

func (c *tally) total() (sum int) {
	for _, n := range c.all() {
		sum += n
	}
	return sum
}

// record is a provider that counts each message's deliveries.
func (c *tally) record(_ context.Context, _ place, x *nmr.Exchange) (*nmr.Message, error) {
	if c.add(x.In.ID); x.Pattern == nmr.InOut {
		return x.In, nil
	}
	return nil, nil
}

func (c *tally) awaitAll(t *testing.T, ids ...string) {
	t.Helper()
	for _, id := range ids {
		await(t, "the delivery of "+id, func() bool { return c.all()[id] > 0 })
	}
}

func (c *tally) awaitOnceEach(t *testing.T, ids ...string) {
	t.Helper()
	c.awaitAll(t, ids...)
	equal(t, "deliveries", c.total(), len(ids))
}
