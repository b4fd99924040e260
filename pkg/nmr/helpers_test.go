package nmr_test

import (
	"context"
	"reflect"
	"strings"
	"testing"

	"github.com/esbnode/esbnode/pkg/nmr"
)

var (
	stock = nmr.Address{Name: "shop/stock"}
	echo  = nmr.Simple(func(_ context.Context, in *nmr.Message) (*nmr.Message, error) { return in, nil })
)

// node returns the router and channel of a node "a".
func node(limits nmr.Limits, endpoints ...nmr.Endpoint) (*nmr.Router, *nmr.Channel) {
	router := nmr.NewRouter("a", limits)
	router.Activate(endpoints...)
	return router, nmr.NewChannel(router.Deliver, limits)
}

// serving returns a channel on which handler provides stock.
func serving(handler nmr.Handler) *nmr.Channel {
	_, channel := node(nmr.Limits{}, nmr.Endpoint{Service: stock.Name, Handler: handler})
	return channel
}

func answering(out *nmr.Message, err error) nmr.Handler {
	return func(context.Context, *nmr.Exchange) (*nmr.Message, error) { return out, err }
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

// failsWith expects a *Failure with the code, whose message holds the text.
func failsWith(t *testing.T, err error, code, text string) {
	t.Helper()
	failure, ok := err.(*nmr.Failure) //nolint:errorlint // it must not be wrapped
	if !ok || failure.Code != code || !strings.Contains(failure.Message, text) {
		t.Errorf("got %v, want the code %s and %q", err, code, text)
	}
}
