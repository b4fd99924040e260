package node

import "net/http"

// sendingAway asks callers to hang up while the node drains. A load balancer does not move an open
// connection, and closing it from this side could cross with the caller's next request.
func (n *Node) sendingAway(inbounds http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if n.draining.Load() {
			w.Header().Set("Connection", "close")
		}
		inbounds.ServeHTTP(w, r)
	})
}
