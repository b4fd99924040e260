package cluster

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/esbnode/esbnode/internal/node/nodetest"
	"github.com/esbnode/esbnode/pkg/nmr"
)

// generate returns an assembly whose services call and send to those after them. Only its placements depend on placing.
func generate(name string, shape *rand.Rand, placing func() string) string {
	var spec strings.Builder
	fmt.Fprintf(&spec, "\n  inbounds: [{http: {path: \"/%s/{tag}\"}, to: %[1]s-0}]\n  services:\n", name)
	services := 3 + shape.IntN(6)
	for i := range services {
		fmt.Fprintf(&spec, "    - name: %s-%d\n      interface: %[1]s-any-%[2]d\n      placement: %s\n      flow:\n", name, i, placing())
		for step := range 2 + shape.IntN(3) {
			kind := shape.IntN(6)
			if i == 0 && step == 0 {
				kind = 0
			}
			later := fmt.Sprintf("%s%s-%d", name, []string{"", "-any"}[shape.IntN(2)], i+1+shape.IntN(max(services-i-1, 1)))
			switch last := i == services-1; {
			case kind <= 1 && !last:
				fmt.Fprintf(&spec, "        - {call: %s, operation: op-%d, key: {jq: .n}}\n", later, step)
			case kind == 2 && !last:
				fmt.Fprintf(&spec, "        - {call: %s, into: v}\n        - transform: {jq: '.n += $vars.v.n'}\n", later)
			case kind == 3:
				fmt.Fprintf(&spec, "        - {send: %s-sink, key: {jq: .n}}\n", name)
			case kind == 4:
				fmt.Fprintf(&spec, "        - transform: {jq: 'if .n %% 7 == %d then error(\"no \\(.n)\") end'}\n", shape.IntN(7))
			default:
				fmt.Fprintf(&spec, "        - transform: {jq: '.n = .n * %d + %d | .seen += [$message, $request]'}\n", 2+shape.IntN(5), i)
			}
		}
	}
	fmt.Fprintf(&spec, "    - {name: %s-sink, probe: {}, placement: %s}", name, placing())
	return document(name, spec.String())
}

// results applies 20 assemblies, and returns the responses to their requests and the sends that these caused.
func results(t *testing.T, placing func() string, nodes ...string) (responses []string, sends map[string]int, servedBy map[string]bool) {
	var sunk tally
	r := rig{nodetest.New(t).Provide(func(_ context.Context, at place, x *nmr.Exchange) (*nmr.Message, error) {
		sunk.add(fmt.Sprint(at.Service, x.In.ID, x.In.Key, x.In.ContentType, x.In.Properties, x.In.Headers, string(x.In.Body)))
		return nil, nil
	}), t}
	r.Start(nodes...)
	servedBy = map[string]bool{}
	for seed := range 20 {
		name := fmt.Sprint("g", seed)
		r.Apply(nodes[seed%len(nodes)], generate(name, rand.New(rand.NewPCG(uint64(seed), 1)), placing))
		for n := range 6 {
			got := r.http(nodes[n%len(nodes)], "POST", "/"+name+"/a%2Fb?k=1&k=2", fmt.Sprintf(`{"n": %d, "id": 590518626939830271}`, n),
				fmt.Sprint("Idempotency-Key: ", n), "X-Tag: x", "X-Tag: y")
			responses = append(responses, fmt.Sprint(name, got.StatusCode, got.Header["Content-Type"], got.Header["Esb-Id"], got.body))
			servedBy[got.Header.Get("Esb-Node")] = true
		}
	}
	var accepted float64
	for _, id := range nodes {
		accepted += r.metric(id, "esbnode_sends_accepted_total")
	}
	await(t, "the sends", func() bool { return sunk.total() >= int(accepted) })
	return responses, sunk.all(), servedBy
}

func TestAssembliesBehaveTheSameWhereverTheyArePlaced(t *testing.T) {
	t.Parallel()
	responses, sends, _ := results(t, func() string { return "{}" }, "a")
	all := strings.Join(responses, "\n")
	if !strings.Contains(all, `"seen"`) || !strings.Contains(all, `"kind":"fault"`) || len(sends) < 100 {
		t.Fatalf("the assemblies should give replies, faults and sends; they gave %d sends and\n%s", len(sends), all)
	}

	choices := []string{"{labels: {node: a}}", "{labels: {node: b}}", "{labels: {node: c}}", "{replicas: 1}", "{replicas: 2}", "{}"}
	random := rand.New(rand.NewPCG(2, 3))
	spreadResponses, spreadSends, servedBy := results(t, func() string { return choices[random.IntN(len(choices))] }, "a", "b", "c")
	equal(t, "responses", spreadResponses, responses)
	equal(t, "sends", spreadSends, sends)
	equal(t, "every node served", servedBy["a"] && servedBy["b"] && servedBy["c"], true)
}

func TestCallsAndSendsAreBalanced(t *testing.T) {
	var calls, sends, keyed tally
	r := newRig(t, func(ctx context.Context, at place, x *nmr.Exchange) (*nmr.Message, error) {
		switch {
		case x.Pattern != nmr.InOnly:
			calls.add(at.Node)
			return whereabouts(ctx, at, x)
		case x.In.Key != "":
			keyed.add(at.Node)
		default:
			sends.add(at.Node)
		}
		return nil, nil
	})
	r.Start("a")
	r.Config.Labels = map[string]string{"zone": "back"}
	r.Start("b", "c").Apply("a", document("app", `
  services: [{name: s, probe: {}, placement: {labels: {zone: back}}}]`))
	for _, id := range numbered("m", 100) {
		r.call("a", "s")
		r.send("a", "s", id)
		must(t, r.Node("a").Channel().Send(t.Context(), address("s"), &nmr.Message{Key: "one"}))
	}
	await(t, "the sends", func() bool { return sends.total()+keyed.total() == 200 })
	for what, counts := range map[string]map[string]int{"calls": calls.all(), "sends": sends.all()} {
		if counts["b"] < 15 || counts["c"] < 15 { // a fair coin does this once in 10^13 runs
			t.Errorf("the %s went to %v", what, counts)
		}
	}
	equal(t, "nodes that saw one key", len(keyed.all()), 1)
	equal(t, "a call where the service is", r.call("c", "s"), "c")
	equal(t, "a call to an endpoint", r.call("c", "s@b"), "b")
	_, err := r.tryCall("c", "s@a")
	failsWith(t, err, nmr.CodeUnavailable, "default/s@a")
}

func TestReplicasFollowTheMembers(t *testing.T) {
	r := newRig(t, whereabouts)
	r.Start("a", "b", "c").Apply("a", document("app", `
  services: [{name: s, probe: {}, placement: {replicas: 2}}]`))
	hosts := strings.Fields(r.hosts("a", "s"))
	equal(t, "replicas", len(hosts), 2)
	spare := strings.Trim("abc", hosts[0]+hosts[1])
	if len(spare) != 1 {
		t.Fatalf("the hosts are %v", hosts)
	}

	r.Kill(hosts[0])
	await(t, "the spare node to stand in", func() bool {
		now := r.hosts(spare, "s")
		return strings.Contains(now, spare) && !strings.Contains(now, hosts[0])
	})
	r.Start(hosts[0])
	await(t, "the service to move back", func() bool { return r.hosts(spare, "s") == strings.Join(hosts, " ") })
}

func TestAServiceWaitsForANodeThatMatches(t *testing.T) {
	var seen tally
	r := newRig(t, seen.record)
	applied := r.Start("a").Apply("a", document("app", `
  services: [{name: s, probe: {}, placement: {labels: {node: b}}}]`))
	equal(t, "warnings", applied.Warnings, []string{"test.yaml:5:14: service default/s waits for a live node that matches its placement"})
	equal(t, "state", r.assemblies("a")[0].State, "starting")
	_, err := r.tryCall("a", "s")
	failsWith(t, err, nmr.CodeUnavailable, "no live node")
	r.send("a", "s", "early")

	r.Start("b")
	seen.awaitOnceEach(t, "early")
	equal(t, "state", r.assemblies("a")[0].State, "ready")
}
