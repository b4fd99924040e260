package load

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

// These show that the load notices what the tests rely on it to notice.

func TestLostAndRepeatedSendsAreCounted(t *testing.T) {
	var l *Load
	deliveries := make(chan int, 1)
	bus := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		for range <-deliveries {
			l.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, "/ledger", strings.NewReader(string(body))))
		}
		w.WriteHeader(http.StatusAccepted)
		_, _ = io.WriteString(w, "{}")
	}))
	defer bus.Close()
	l = New(bus.Listener.Addr().String())
	for _, times := range []int{1, 0, 3} {
		deliveries <- times
		if err := l.send(&client{target: l.target}); err != nil {
			t.Fatal(err)
		}
	}
	if r := l.account.report(); r.Missing != 1 || r.Duplicates != 2 {
		t.Errorf("got %d missing and %d duplicates, want 1 and 2", r.Missing, r.Duplicates)
	}
}

func TestOnlyASilentCloseFailsTheNextCall(t *testing.T) {
	for _, announced := range []bool{true, false} {
		bus := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			if announced {
				w.Header().Set("Connection", "close")
			}
			_, _ = io.WriteString(w, `{"order":18}`)
		}))
		defer bus.Close()
		c := &client{target: bus.Listener.Addr().String(), keepAlive: true}
		if err := callPlugin(c); err != nil {
			t.Fatal(err)
		}
		bus.CloseClientConnections()
		if err := callPlugin(c); (err == nil) != announced {
			t.Errorf("with the close announced: %v, the next call gave %v", announced, err)
		}
	}
}
