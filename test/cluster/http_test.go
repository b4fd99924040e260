package cluster

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"

	"github.com/esbnode/esbnode/internal/secure"
	"github.com/esbnode/esbnode/internal/secure/securetest"
)

var cookies = []string{"a=1; Expires=Wed, 21 Oct 2099 07:28:00 GMT", "b=2"}

func packed(text string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = io.WriteString(w, text)
	_ = w.Close()
	return out.String()
}

func awkwardBackend() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("/cookies/{status}", func(w http.ResponseWriter, r *http.Request) {
		status, _ := strconv.Atoi(r.PathValue("status"))
		w.Header()["Set-Cookie"] = cookies
		w.WriteHeader(status)
	})
	mux.HandleFunc("/raw/", func(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, r.RequestURI) })
	mux.HandleFunc("/echo", func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		_, _ = w.Write(body)
	})
	mux.HandleFunc("/gzip", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, packed(`{"id":590518626939830271,"p":53.7886918}`))
	})
	mux.HandleFunc("/empty", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNoContent) })
	mux.HandleFunc("HEAD /sized", func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Content-Length", "1234") })
	mux.HandleFunc("/trickle", func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, "so far")
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	})
	mux.HandleFunc("/endless", func(w http.ResponseWriter, _ *http.Request) {
		for chunk, err := make([]byte, 1<<20), error(nil); err == nil; {
			_, err = w.Write(chunk)
		}
	})
	return mux
}

func TestAwkwardHTTPCrossesUnchanged(t *testing.T) {
	backend, untrusted := httptest.NewServer(awkwardBackend()), httptest.NewUnstartedServer(awkwardBackend())
	untrusted.Config.ErrorLog = log.New(io.Discard, "", 0)
	untrusted.StartTLS()
	t.Cleanup(backend.Close)
	t.Cleanup(untrusted.Close)
	r := newRig(t, whereabouts)
	r.Start("near", "far").Apply("far", document("proxy", fmt.Sprintf(`
  inbounds:
    - {http: {path: /p/}, to: proxy}
    - {http: {path: /read/}, to: reader}
    - {http: {path: /hasty/}, to: hasty}
    - {http: {path: /untrusted/}, to: untrusted}
  services:
    - {name: proxy, http: {url: "%s", passthrough: true}, placement: &near {labels: {node: near}}}
    - {name: hasty, http: {url: "%[1]s", passthrough: true}, placement: *near, timeout: 100ms}
    - {name: untrusted, http: {url: "%s", passthrough: true}, placement: *near}
    - {name: reader, flow: [{call: proxy}, {transform: {jq: .}}]}`, backend.URL, untrusted.URL)))

	for _, id := range []string{"near", "far"} {
		check := func(what string, got, want any) { t.Helper(); equal(t, what+" through "+id, got, want) }
		for _, status := range []int{200, 404} {
			got := r.http(id, "GET", fmt.Sprint("/p/cookies/", status), "")
			check("cookies", fmt.Sprintf("%d %q %s", got.StatusCode, got.Header["Set-Cookie"], got.Header.Get("Esb-Node")), fmt.Sprintf("%d %q near", status, cookies))
		}
		const raw = "/raw/a%2Fb%3Fc%23d?id=A,B&q=a%26b&k=1&k=2&flag"
		check("the path and query", r.http(id, "GET", "/p"+raw, "").body, raw)

		const document = `{"id":590518626939830271,"p":53.7886918}`
		got := r.http(id, "GET", "/p/gzip", "", "Accept-Encoding: gzip")
		check("a packed reply", []any{got.Header.Get("Content-Encoding"), int(got.ContentLength), got.body}, []any{"gzip", len(packed(document)), packed(document)})
		got = r.http(id, "GET", "/read/gzip", "", "Accept-Encoding: gzip")
		check("a packed reply that a step reads", []any{got.Header.Get("Content-Encoding"), int(got.ContentLength), got.body}, []any{"", len(document), document})

		got = r.http(id, "DELETE", "/p/empty", "")
		check("no content", fmt.Sprint(got.StatusCode, got.Header["Content-Type"]), "204 []")
		check("the length of a HEAD", r.http(id, "HEAD", "/p/sized", "").ContentLength, int64(1234))

		largest := strings.Repeat("\x00\xff345678", 1<<20)
		check("8 MiB", r.http(id, "POST", "/p/echo", largest).body == largest, true)
		check("a trickle", r.http(id, "GET", "/hasty/trickle", "").StatusCode, 504)
		check("an endless reply", strings.Contains(r.http(id, "GET", "/p/endless", "").body, `"code":"too-large"`), true)
		got = r.http(id, "GET", "/untrusted/empty", "")
		check("an untrusted backend", fmt.Sprint(got.StatusCode, strings.Contains(got.body, "certificate")), "503 true")
	}
}

func TestInboundsAreServedOverTLS(t *testing.T) {
	r := newRig(t, whereabouts)
	cert, key := securetest.Certificate(t)
	trust, err := secure.ClientTLS(cert, "", "")
	must(t, err)
	r.Config.HTTPTLS, err = secure.ServerTLS(cert, key)
	must(t, err)
	r.Start("a").Apply("a", app("", ""))

	client := &http.Client{Transport: &http.Transport{TLSClientConfig: trust, ForceAttemptHTTP2: true, DisableKeepAlives: true}}
	got, err := client.Post("https://"+r.Node("a").HTTPAddr()+"/s", "", nil)
	must(t, err)
	defer got.Body.Close()
	equal(t, "the response", got.Proto+" "+got.Status+" "+got.Header.Get("Esb-Node"), "HTTP/2.0 200 OK a")
	equal(t, "in plain text", r.http("a", "POST", "/s", "").StatusCode, http.StatusBadRequest)
}
