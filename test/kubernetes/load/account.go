package load

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"
)

// keptFailures is how many of the latest failures a report quotes.
const keptFailures = 30

// Report counts from the start of the load.
type Report struct {
	// Streams each make one request at a time.
	Streams map[string]Tally
	// Crossed is how many calls were served by two different nodes.
	Crossed int
	// Missing is how many acknowledged sends have not arrived.
	Missing int
	// Duplicates is how many deliveries came after a send's first.
	Duplicates int
	Slowest    time.Duration
	Failures   []string
}

// Tally counts the requests of one stream.
type Tally struct{ OK, Failed int }

type account struct {
	mu               sync.Mutex
	totals           Report
	number           int
	awaited, arrived map[int]bool
}

func newAccount() *account {
	return &account{totals: Report{Streams: map[string]Tally{}}, awaited: map[int]bool{}, arrived: map[int]bool{}}
}

func (a *account) open(stream string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.totals.Streams[stream] = Tally{}
}

func (a *account) nextNumber() int {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.number++
	return a.number
}

func (a *account) note(stream string, began time.Time, err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	tally, took := a.totals.Streams[stream], time.Since(began)
	if err == nil {
		tally.OK++
		a.totals.Slowest = max(a.totals.Slowest, took)
	} else {
		tally.Failed++
		failure := fmt.Sprintf("%s %s, after %v: %v", began.UTC().Format("15:04:05.000"), stream, took.Round(time.Millisecond), err)
		a.totals.Failures = append(a.totals.Failures[max(len(a.totals.Failures)+1-keptFailures, 0):], failure)
	}
	a.totals.Streams[stream] = tally
}

func (a *account) cross() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.totals.Crossed++
}

func (a *account) acknowledge(send int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if !a.arrived[send] {
		a.awaited[send] = true
	}
}

func (a *account) arrive(send int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.arrived[send] {
		a.totals.Duplicates++
	}
	a.arrived[send] = true
	delete(a.awaited, send)
}

func (a *account) report() Report {
	a.mu.Lock()
	defer a.mu.Unlock()
	r := a.totals
	r.Streams, r.Failures, r.Missing = maps.Clone(r.Streams), slices.Clone(r.Failures), len(a.awaited)
	return r
}
