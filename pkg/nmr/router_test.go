package nmr_test

import (
	"context"
	"errors"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/esbnode/esbnode/pkg/nmr"
)

func TestAddressing(t *testing.T) {
	router, channel := node(nmr.Limits{},
		nmr.Endpoint{Service: "shop/east", Interface: "shop/stock", Handler: echo},
		nmr.Endpoint{Service: "shop/west", Interface: "shop/stock", Handler: echo})
	reached := func(text string) map[string]int {
		to, err := nmr.ParseAddress("shop", text)
		must(t, err)
		counts := map[string]int{}
		for range 4 {
			x := &nmr.Exchange{To: to, In: &nmr.Message{}}
			if _, err := channel.Begin(t.Context(), x); err != nil {
				counts[nmr.AsFailure(err).Code]++
			} else {
				counts[x.To.String()]++
			}
		}
		return counts
	}
	for text, want := range map[string]map[string]int{
		"east": {"shop/east@a": 4}, "east@a": {"shop/east@a": 4}, "stock": {"shop/east@a": 2, "shop/west@a": 2},
		"east@b": {"not-found": 4}, "north": {"not-found": 4}, "depot/east": {"not-found": 4},
	} {
		equal(t, text, reached(text), want)
	}

	service := router.Activate(nmr.Endpoint{Service: "shop/stock", Handler: echo})
	equal(t, "a service before an interface", reached("stock"), map[string]int{"shop/stock@a": 4})
	must(t, service.Deactivate(t.Context()))
	router.Activate(nmr.Endpoint{Service: "shop/east", Handler: echo})
	equal(t, "a replacement without the interface", reached("stock"), map[string]int{"shop/west@a": 4})
}

func TestOnlyTheBusSeesRefusalsAndFaultsOnSends(t *testing.T) {
	router, channel := node(nmr.Limits{})
	_, err := router.Deliver(t.Context(), &nmr.Exchange{To: stock, In: &nmr.Message{}})
	equal(t, "refused, to the bus", nmr.AsFailure(err).Refused, true)
	_, err = channel.Call(t.Context(), stock, &nmr.Message{})
	equal(t, "refused, to a consumer", nmr.AsFailure(err).Refused, false)

	router.Activate(nmr.Endpoint{Service: stock.Name, Handler: answering(move("fault"))})
	_, err = router.Deliver(t.Context(), &nmr.Exchange{Pattern: nmr.InOnly, To: stock, In: &nmr.Message{}})
	equal(t, "a fault, to the bus", err.Error(), "fault no in shop/stock: no")
}

func TestAFailureNamesTheServiceWhereItArose(t *testing.T) {
	shared := nmr.Faultf("no", "no")
	router, channel := node(nmr.Limits{}, nmr.Endpoint{Service: stock.Name, Handler: answering(nil, shared)})
	router.Activate(nmr.Endpoint{Service: "shop/front", Handler: func(ctx context.Context, x *nmr.Exchange) (*nmr.Message, error) {
		return channel.Call(ctx, stock, x.In)
	}})
	_, err := channel.Call(t.Context(), nmr.Address{Name: "shop/front"}, &nmr.Message{})
	equal(t, "service", nmr.AsFailure(err).Service, stock.Name)
	equal(t, "in the provider's own value", shared.Service, "")
}

func TestDeactivateWaitsForExchanges(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		router, channel := node(nmr.Limits{})
		activation := router.Activate(nmr.Endpoint{Service: stock.Name, Handler: sleeping(3 * time.Second)})
		began, slow := time.Now(), make(chan error, 1)
		go func() { slow <- channel.Send(t.Context(), stock, &nmr.Message{}) }()
		synctest.Wait()

		impatient, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		equal(t, "giving up", activation.Deactivate(impatient), context.DeadlineExceeded)
		failsWith(t, channel.Send(t.Context(), stock, &nmr.Message{}), nmr.CodeNotFound, "shop/stock")
		must(t, activation.Deactivate(t.Context()))
		equal(t, "the wait", time.Since(began), 3*time.Second)
		must(t, <-slow)
	})
}

func TestSwapsUnderLoadLoseNoCall(t *testing.T) {
	router, channel := node(nmr.Limits{})
	generation := func() (retire func(), served <-chan struct{}) {
		var retired atomic.Bool
		first := make(chan struct{})
		announce := sync.OnceFunc(func() { close(first) })
		activation := router.Activate(nmr.Endpoint{Service: "shop/east", Interface: stock.Name,
			Handler: func(_ context.Context, x *nmr.Exchange) (*nmr.Message, error) {
				announce()
				runtime.Gosched()
				if retired.Load() {
					return nil, errors.New("served after Deactivate returned")
				}
				return x.In, nil
			}})
		return func() { must(t, activation.Deactivate(t.Context())); retired.Store(true) }, first
	}
	retire, _ := generation()
	var stop atomic.Bool
	var callers sync.WaitGroup
	for _, to := range []nmr.Address{stock, stock, {Name: "shop/east"}, {Name: "shop/east", Node: "a"}} {
		callers.Go(func() {
			for !stop.Load() {
				if _, err := channel.Call(t.Context(), to, &nmr.Message{}); err != nil {
					t.Error(err)
				}
			}
		})
	}
	for range 300 {
		next, served := generation()
		retire()
		retire = next
		<-served
	}
	stop.Store(true)
	callers.Wait()
}

// Giving a request an id takes two more, or three under the race detector.
func TestALocalCallMakesTwoAllocations(t *testing.T) {
	channel, ctx, in := serving(echo), t.Context(), &nmr.Message{ID: "1"}
	if n := testing.AllocsPerRun(100, func() { _, _ = channel.Call(ctx, stock, in) }); n > 2 {
		t.Errorf("%v allocations", n)
	}
}

func BenchmarkLocalCall(b *testing.B) {
	for _, c := range []struct{ name, id string }{{"with-id", nmr.NewID()}, {"without-id", ""}} {
		b.Run(c.name, func(b *testing.B) {
			channel, in := serving(echo), &nmr.Message{ID: c.id, Body: make([]byte, 1024)}
			b.ReportAllocs()
			for b.Loop() {
				if _, err := channel.Call(b.Context(), stock, in); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
