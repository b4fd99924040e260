//go:build kubernetes

package kubernetes

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/esbnode/esbnode/test/kubernetes/load"
)

const (
	driver = "pods/driver:8080"
	// enough is how many more requests each stream must get through before a phase is over.
	enough = 10
)

// traffic is the driver's load on a release.
type traffic struct {
	*release
	// last is the report at the end of the previous phase, so that no request falls between two.
	last load.Report
}

// startTraffic needs the example deployed.
func (r *release) startTraffic() *traffic {
	r.Helper()
	r.apply(strings.NewReplacer("IMAGE", r.image("driver"), "PULL_POLICY", r.pullPolicy).Replace(r.read("testdata/driver.yaml")))
	r.deploy("testdata/load.yaml")
	r.await(func() error {
		_, err := r.post("services/"+nodes+":http", "/call", "{}") // reaches the driver by its Service
		return err
	})
	r.must(r.post(driver, "/start", ""))
	return &traffic{release: r}
}

func (t *traffic) report() load.Report {
	t.Helper()
	return decode[load.Report](t.release, t.kubectl("get", "--raw", t.proxy(driver, "/report")))
}

// flow returns once every stream has got further, and so has ended the request that it had under way.
func (t *traffic) flow() (now load.Report) {
	t.Helper()
	before := t.report()
	t.await(func() error {
		now = t.report()
		for stream, tally := range now.Streams {
			if tally.OK < before.Streams[stream].OK+enough {
				return fmt.Errorf("%s do not get through:\n%s", stream, strings.Join(now.Failures, "\n"))
			}
		}
		if now.Crossed == before.Crossed {
			return errors.New("no call crosses nodes")
		}
		return nil
	})
	return now
}

// smoothly runs a phase in which no request may fail.
func (t *traffic) smoothly(name string, change func()) {
	t.Helper()
	if failed := t.phase(name, change); failed > 0 {
		t.Errorf("%s: %d requests failed", name, failed)
	}
}

// phase makes a change, sees that every stream gets through both during and after it, and returns how many requests failed.
func (t *traffic) phase(name string, change func()) (failed int) {
	t.Helper()
	began, before := time.Now(), t.report()
	change()
	for stream, tally := range t.report().Streams {
		if tally.OK == before.Streams[stream].OK {
			t.Errorf("%s: no %s got through meanwhile", name, stream)
		}
	}
	now := t.flow()
	figures, failed := between(t.last, now)
	t.Logf("%s: %.0f s, %s", name, time.Since(began).Seconds(), figures)
	if failed > 0 {
		t.Logf("the latest failures:\n%s", strings.Join(now.Failures[max(len(now.Failures)-failed, 0):], "\n"))
	}
	t.last = now
	return failed
}

func between(before, after load.Report) (figures string, failed int) {
	ok := map[string]int{}
	for stream, tally := range after.Streams {
		kind, _, _ := strings.Cut(stream, " on ")
		ok[kind] += tally.OK - before.Streams[stream].OK
		failed += tally.Failed - before.Streams[stream].Failed
	}
	return fmt.Sprintf("%d calls (%d across nodes), %d plugin calls, %d sends (%d duplicates), %d failed",
		ok[load.Calls], after.Crossed-before.Crossed, ok[load.PluginCalls], ok[load.Sends], after.Duplicates-before.Duplicates, failed), failed
}

// settle stops the load, and fails unless every acknowledged send arrives.
func (t *traffic) settle() {
	t.Helper()
	t.must(t.post(driver, "/stop", ""))
	var total load.Report
	t.await(func() error {
		if total = t.report(); total.Missing > 0 {
			return fmt.Errorf("%d acknowledged sends are lost", total.Missing)
		}
		return nil
	})
	letters := t.must(t.esbnode("", "get", "dead-letters", "--all-namespaces", "--output", "json"))
	if len(decode[[]any](t.release, letters)) > 0 {
		t.Errorf("there are dead letters: %s", letters)
	}
	figures, _ := between(load.Report{}, total)
	t.Logf("in all: %s, %d sends lost; the slowest answer took %v", figures, total.Missing, total.Slowest.Round(time.Millisecond))
}
