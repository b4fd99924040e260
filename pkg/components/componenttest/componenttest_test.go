package componenttest

import (
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

func TestASoundServicePasses(t *testing.T) {
	y := newToy(t, "")
	Service(t, y.component(), y.serviceCase())
}

func TestASoundInboundPasses(t *testing.T) {
	y := newToy(t, "")
	Inbound(t, y.component(), y.inboundCase())
}

type catch struct{ defect, scenario, complaint string }

func TestEveryServiceScenarioCatchesADefect(t *testing.T) {
	expectCaught(t, func(y *toy) (subject, []scenario) {
		c := y.serviceCase()
		return subject{"toy", y.component().Service, c.Settings, time.Second}, c.scenarios()
	}, []catch{
		{"malformed schema", "settings fit the schema", "compiling the schema"},
		{"other schema", "settings fit the schema", "do not fit"},
		{"refusing check", "settings pass the check", "never"},
		{"malformed reference", "settings pass the check", "the reference at /to"},
		{"bare field", "is documented", "d/deep"},
		{"no summary", "is documented", "Summary"},
		{"wrong body", "gives the expected reply", `got "bye"`},
		{"no unit", "serves from deploy to undeploy", "neither a unit"},
		{"no serve", "serves from deploy to undeploy", "no Serve"},
		{"needs start", "serves from deploy to undeploy", "before Start"},
		{"keeps deploy context", "serves from deploy to undeploy", "before Start"},
		{"dies at stop", "serves from deploy to undeploy", "after Stop"},
		{"eager", "originates nothing unless started", "before Start"},
		{"lingers", "originates nothing unless started", "after Stop"},
		{"starts once", "starts again after a stop", "Start: broken"},
		{"undeploy needs start", "undeploys without having started", "Undeploy: panic"},
		{"leaks in deploy", "undeploys without having started", "hangIf"},
		{"shared state", "runs two generations side by side", "abandoned update"},
		{"one at a time", "serves concurrently", "one of many calls"},
		{"writes body", "leaves the request unchanged", "was changed"},
		{"writes header", "leaves the request unchanged", "was changed"},
		{"deaf", "returns when its context ends", "did not heed"},
		{"never blocks", "returns when its context ends", "did not block"},
		{"leaks in serve", "leaves no goroutine behind", "hangIf"},
		{"never replies", "answers in-out", "illegal-move"},
		{"always replies", "answers in-only", "illegal-move"},
		{"always replies", "answers robust-in-only", "illegal-move"},
		{"wrong body", "answers in-optional-out", `got "bye"`},
	})
}

func TestEveryInboundScenarioCatchesADefect(t *testing.T) {
	expectCaught(t, func(y *toy) (subject, []scenario) {
		c := y.inboundCase()
		return subject{"toy", y.component().Inbound, c.Settings, time.Second}, c.scenarios()[len(settingsScenarios()):]
	}, []catch{
		{"wrong body", "hands on the expected message", `got "bye"`},
		{"eager", "originates nothing unless started", "before Start"},
		{"lingers", "originates nothing unless started", "after Stop"},
		{"starts once", "starts again after a stop", "nobody is in"},
		{"leaks in deploy", "undeploys without having started", "hangIf"},
		{"shared state", "runs two generations side by side", "abandoned update"},
		{"one id", "originates concurrently", "only 1 ids"},
		{"stop hurries", "stop waits for exchanges under way", "Stop returned while"},
		{"stop aborts", "stop waits for exchanges under way", "cut an exchange short"},
		{"deaf", "stop returns when its context ends", "did not heed"},
		{"leaks in start", "leaves no goroutine behind", "hangIf"},
		{"no operation", "originates in-out", `operation ""`},
		{"never closes", "originates in-out", "did not close"},
		{"only calls", "originates in-only", "the exchange is in-out"},
		{"only calls", "originates robust-in-only", "the exchange is in-out"},
		{"never closes", "originates in-optional-out", "did not close"},
	})
}

func expectCaught(t *testing.T, build func(*toy) (subject, []scenario), catches []catch) {
	_, scenarios := build(newToy(t, ""))
	for _, sc := range scenarios {
		if !slices.ContainsFunc(catches, func(c catch) bool { return c.scenario == sc.name }) {
			t.Errorf("no defect shows that %q can fail", sc.name)
		}
	}
	var all sync.WaitGroup // they mostly wait, so run more at once than t.Parallel would
	for _, c := range catches {
		s, scenarios := build(newToy(t, c.defect))
		sc := scenarios[slices.IndexFunc(scenarios, func(sc scenario) bool { return sc.name == c.scenario })]
		all.Go(func() {
			if err := s.try(sc); err == nil || !strings.Contains(err.Error(), c.complaint) {
				t.Errorf("%q on the defect %q: got %v, want %q", c.scenario, c.defect, err, c.complaint)
			}
		})
	}
	all.Wait()
}

func TestWhatACaseCannotSupplyIsSkipped(t *testing.T) {
	skipped := func(scenarios []scenario) (names []string) {
		for _, sc := range scenarios {
			if sc.lacks != "" {
				names = append(names, sc.name+": "+sc.lacks)
			}
		}
		return names
	}
	y := newToy(t, "")
	if got := append(skipped(y.serviceCase().scenarios()), skipped(y.inboundCase().scenarios())...); got != nil {
		t.Errorf("full cases skip %q", got)
	}
	want := []string{"gives the expected reply: Check", "returns when its context ends: Blocking"}
	if got := skipped(ServiceCase{}.scenarios()); !slices.Equal(got, want) {
		t.Errorf("an empty service case skips %q, want %q", got, want)
	}
	if got := skipped(InboundCase{}.scenarios()); !slices.Contains(got, "originates in-only: Trigger") {
		t.Errorf("an empty inbound case skips %q", got)
	}
}
