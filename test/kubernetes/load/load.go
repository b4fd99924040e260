// Package load sends requests to the bus, is the backend that they reach, and keeps the account of both.
package load

import (
	"context"
	"encoding/json"
	"net/http"
	"sync"
	"time"
)

// pause is how long each stream waits between two requests.
const pause = 40 * time.Millisecond

// Load is driven over HTTP: POST /start, POST /stop and GET /report.
type Load struct {
	http.ServeMux
	target  string
	account *account

	begin   sync.Once
	life    context.Context
	end     context.CancelFunc
	running sync.WaitGroup
}

// New returns a load for the HTTP inbounds at target, which has not yet started.
func New(target string) *Load {
	l := &Load{target: target, account: newAccount()}
	l.life, l.end = context.WithCancel(context.Background())
	l.HandleFunc("POST /stamp", stamp)
	l.HandleFunc("POST /ledger", l.ledger)
	l.HandleFunc("POST /start", func(http.ResponseWriter, *http.Request) { l.begin.Do(l.start) })
	l.HandleFunc("POST /stop", func(http.ResponseWriter, *http.Request) {
		l.end()
		l.running.Wait()
	})
	l.HandleFunc("GET /report", func(w http.ResponseWriter, _ *http.Request) { _ = json.NewEncoder(w).Encode(l.account.report()) })
	return l
}

// start runs each kind of request in both of the ways in which a pod's exit can hurt a client:
// by closing a connection that it holds, and by refusing a new one that the Service still sends there.
func (l *Load) start() {
	for kind, request := range map[string]func(*client) error{Calls: l.call, PluginCalls: callPlugin, Sends: l.send} {
		for manner, keepAlive := range map[string]bool{"on one connection": true, "on new connections": false} {
			stream, c := kind+" "+manner, &client{target: l.target, keepAlive: keepAlive}
			l.account.open(stream)
			l.running.Go(func() {
				defer c.hangUp()
				for ; l.life.Err() == nil; time.Sleep(pause) {
					began := time.Now()
					l.account.note(stream, began, request(c))
				}
			})
		}
	}
}
