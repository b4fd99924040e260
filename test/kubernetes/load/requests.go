package load

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
)

// The kinds of request, with which the streams' names begin.
const (
	Calls       = "calls"
	PluginCalls = "plugin calls"
	Sends       = "sends"
)

// payload is the body of a call or a send.
type payload struct {
	Number int `json:"number"`
	// Via has the address of each node that has brought a call to the backend.
	Via []string `json:"via,omitempty"`
}

// call passes the backend twice: from the node that it enters, and from the one node that hosts "far".
func (l *Load) call(c *client) error {
	request := payload{Number: l.account.nextNumber()}
	var reply payload
	if err := c.post("/call", request, http.StatusOK, &reply); err != nil {
		return err
	}
	if reply.Number != request.Number || len(reply.Via) != 2 {
		return fmt.Errorf("call %d got the reply %+v", request.Number, reply)
	}
	if reply.Via[0] != reply.Via[1] {
		l.account.cross()
	}
	return nil
}

func callPlugin(c *client) error {
	var reply struct{ Order int }
	if err := c.post("/restock", map[string]string{"sku": "coffee"}, http.StatusOK, &reply); err != nil {
		return err
	}
	if reply.Order != 18 {
		return fmt.Errorf("the plugin orders %d, and not 18", reply.Order)
	}
	return nil
}

func (l *Load) send(c *client) error {
	request := payload{Number: l.account.nextNumber()}
	if err := c.post("/send", request, http.StatusAccepted, &struct{}{}); err != nil {
		return err
	}
	l.account.acknowledge(request.Number)
	return nil
}

func stamp(w http.ResponseWriter, r *http.Request) {
	p := read(r)
	node, _, _ := net.SplitHostPort(r.RemoteAddr)
	p.Via = append(p.Via, node)
	_ = json.NewEncoder(w).Encode(p)
}

func (l *Load) ledger(_ http.ResponseWriter, r *http.Request) { l.account.arrive(read(r).Number) }

func read(r *http.Request) (p payload) {
	if json.NewDecoder(r.Body).Decode(&p) != nil {
		panic(http.ErrAbortHandler) // the node went down in mid-request
	}
	return p
}
