package httpbinding

import (
	"fmt"
	"io"
	"net/http"
	"reflect"
	"strconv"
	"strings"
	"testing"

	"github.com/esbnode/esbnode/internal/reserved"
	"github.com/esbnode/esbnode/pkg/components"
	"github.com/esbnode/esbnode/pkg/nmr"
)

func TestServiceSendsOnlyWhatIsListed(t *testing.T) {
	onOneNodeAndTwo(t, func(t *testing.T, r *rig) {
		url, requests := recordingBackend(t)
		r.service("s", object{
			"url":     strings.Replace(url, "//", "//user:p{w}@", 1) + "/in?key={k}",
			"headers": object{"x-token": "secret\n", "host": "virtual"},
		})
		r.inbound(object{"path": "/s/"}, nmr.InOut, "s")
		got := r.do("PUT", "/s/rest?q=1", zipped("hi"), "Content-Type: text/plain", "Content-Encoding: gzip",
			"Cookie: c", "Authorization: theirs", "Accept-Encoding: br", "Idempotency-Key: theirs")
		want := seen{"POST", "/in?key={k}", "virtual", zipped("hi"), http.Header{
			"Content-Type": {"text/plain"}, "Content-Encoding": {"gzip"}, "Content-Length": {strconv.Itoa(len(zipped("hi")))},
			"Idempotency-Key": {got.header.Get("Esb-Id")}, "X-Token": {"secret"}, "Authorization": {"Basic dXNlcjpwe3d9"},
		}}
		if got := next(t, requests); !reflect.DeepEqual(got, want) {
			t.Errorf("got  %+v\nwant %+v", got, want)
		}
	})
}

func TestPathAndQueryAreFilledAndEscaped(t *testing.T) {
	r := newRig(t)
	url, requests := recordingBackend(t)
	r.service("s", object{
		"url": url + "/a%2Fb/{sku}/{id}.json?fixed=A,B", "method": "GET",
		"params": object{"id": object{"jq": ".id"}},
		"query":  object{"q": object{"jq": ".q"}, "none": object{"jq": ".none"}, "a b": 5},
	})
	r.inbound(object{"path": "/s/{sku}"}, nmr.InOut, "s")

	r.do("POST", "/s/x%2Fy%3F%23%20%7Bid%7D", `{"id": 590518626939830271, "q": ["a&b=c d+", true]}`)
	got := next(t, requests)
	if want := "/a%2Fb/x%2Fy%3F%23%20%7Bid%7D/590518626939830271.json?fixed=A,B&a%20b=5&q=a%26b%3Dc%20d%2B&q=true"; got.uri != want || got.body != "" {
		t.Errorf("got  %+v\nwant %s and no body", got, want)
	}

	for _, id := range []string{`"."`, `".."`, `"a/../b"`, `"..;"`, `"..\\"`} {
		wantProblem(t, r.do("POST", "/s/x", `{"id":`+id+`}`), 400, nmr.CodeInvalid, "another path")
	}
	wantProblem(t, r.do("POST", "/s/%2E%2E", `{"id":1}`), 400, nmr.CodeInvalid, "another path")
	wantProblem(t, r.do("POST", "/s/x", `{}`), 400, nmr.CodeInvalid, "({id}) of the url's path has no value")
	if len(requests) > 0 {
		t.Errorf("the backend saw %+v", <-requests)
	}
}

func statusBackend(t *testing.T, body string) string {
	return backend(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Location", "/200")
		w.Header().Set("Set-Cookie", "private=1")
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(must(strconv.Atoi(r.URL.Path[1:])))
		_, _ = io.WriteString(w, body)
	}) + "/{status}"
}

func TestBackendStatuses(t *testing.T) {
	onOneNodeAndTwo(t, func(t *testing.T, r *rig) {
		r.service("s", object{"url": statusBackend(t, `{"why":"so"}`)})
		r.inbound(object{"path": "/{status}"}, nmr.InOut, "s")
		for _, c := range []struct {
			backend, caller int
			kind            nmr.Kind
			code            string
		}{
			{400, 400, "fault", "http-400"}, {403, 403, "fault", "http-403"}, {404, 404, "fault", "http-404"},
			{408, 500, "error", "http-408"}, {500, 500, "error", "http-500"}, {501, 500, "error", "http-501"},
			{401, 503, "error", "unavailable"}, {502, 503, "error", "unavailable"}, {503, 503, "error", "unavailable"},
			{504, 503, "error", "unavailable"}, {429, 429, "error", "overloaded"},
		} {
			status := strconv.Itoa(c.backend)
			p := wantProblem(t, r.do("POST", "/"+status, ""), c.caller, c.code, status)
			if p.Kind != c.kind || string(p.Data) != `{"status":`+status+`,"body":{"why":"so"}}` {
				t.Errorf("%s: got a %s with %s", status, p.Kind, p.Data)
			}
		}
		for _, status := range []int{201, 307} {
			got := r.do("POST", "/"+strconv.Itoa(status), "")
			if got.status != status || got.body != `{"why":"so"}` || got.header.Get("Content-Type") != "application/json" ||
				got.header.Get("Location") != "/200" || got.header["Set-Cookie"] != nil {
				t.Errorf("got %+v", got)
			}
		}
	})
}

func withStatus(status string) *nmr.Message {
	return &nmr.Message{Properties: nmr.Properties{reserved.HTTPParam + "status": nmr.String(status)}}
}

func TestRedirectedSendIsNotTakenForDelivered(t *testing.T) {
	r := newRig(t)
	r.service("s", object{"url": statusBackend(t, "")})
	send := func(status string) error {
		_, err := r.router.Deliver(t.Context(), &nmr.Exchange{Pattern: nmr.InOnly, To: address("s"), In: withStatus(status)})
		return err
	}
	wantFailure(t, nmr.AsFailure(send("301")), nmr.KindFault, "http-301", "Moved")
	if err := send("303"); err != nil {
		t.Error(err)
	}
}

func TestDetailIsBoundedAndKeepsItsShape(t *testing.T) {
	r := newRig(t)
	r.service("s", object{"url": statusBackend(t, strings.Repeat("\x00", 2*testLimit))})
	_, failure := r.call("s", withStatus("404"))
	wantFailure(t, failure, nmr.KindFault, "http-404", "")
	if want := `{"status":404,"body":"` + strings.Repeat(`\u0000`, maxExcerptBytes) + `"}`; string(failure.Detail) != want {
		t.Errorf("got %d bytes: %.60s", len(failure.Detail), failure.Detail)
	}
}

func TestUnsendableMessageIsAFault(t *testing.T) {
	r := newRig(t)
	url, _ := recordingBackend(t)
	r.proxy(url)
	for _, in := range []*nmr.Message{
		{ContentType: "a\r\nX-Injected: 1"},
		{Headers: map[string][]string{"trace-bin": {"\x00"}}},
		{Properties: nmr.Properties{reserved.HTTPMethod: nmr.String("GET /other")}},
	} {
		_, failure := r.call("legacy", in)
		wantFailure(t, failure, nmr.KindFault, nmr.CodeInvalid, "cannot be sent")
	}
}

func TestServiceCheck(t *testing.T) {
	role := New().Component().Service
	for _, c := range []struct {
		settings    object
		path, words string
	}{
		{object{"url": "${config:base}/{id}", "params": object{"id": 1}, "tls": object{"ca": "${config:ca}"}}, "", ""},
		{object{"url": "https://h:8443", "headers": object{"A": "${secret:a}"}, "tls": object{"serverName": "n"}}, "", ""},
		{object{"url": "ledger/entries"}, "/url", "http://"},
		{object{"url": "http:///a"}, "/url", "host"},
		{object{"url": "http://{host}/a"}, "/url", "only in its path"},
		{object{"url": "http://h/100%"}, "/url", "%25"},
		{object{"url": "http://h/a#b"}, "/url", "fragment"},
		{object{"url": "http://h/a?id={id}"}, "/url", "under query"},
		{object{"url": "http://h/{a}", "params": object{"b": 1}}, "/params/b", "no {b}"},
		{object{"url": "http://h", "query": object{"a/b": object{"jq": ".["}}}, "/query/a~1b/jq", "jq"},
		{object{"url": "http://h", "method": "put"}, "/method", "capitals"},
		{object{"url": "http://h", "headers": object{"A B": "1"}}, "/headers/A B", "name"},
		{object{"url": "http://h", "headers": object{"A": "1\n2"}}, "/headers/A", "line break"},
		{object{"url": "http://h", "headers": object{"A": "1", "a": "2"}}, "/headers/a", "twice"},
		{object{"url": "http://h", "headers": object{"Content-Length": "1"}}, "/headers/Content-Length", "cannot be set"},
		{object{"url": "http://h", "tls": object{"serverName": "n"}}, "/tls", "https://"},
		{object{"url": "https://h", "tls": object{"ca": "ca.pem"}}, "/tls", "not a file's name"},
		{object{"url": "https://h", "tls": object{"cert": "${config:c}"}}, "/tls", "together"},
	} {
		problems := check(role, c.settings).Problems
		if c.path == "" && len(problems) > 0 ||
			c.path != "" && (len(problems) != 1 || problems[0].Path != c.path || !strings.Contains(problems[0].Text, c.words)) {
			t.Errorf("%v: got %v", c.settings, problems)
		}
	}
}

func TestErrorsQuoteNoSecrets(t *testing.T) {
	r := newRig(t)
	wantDiscreet := func(err error) {
		t.Helper()
		if text := fmt.Sprint(err); err == nil || strings.Contains(text, "hunter2") || strings.Contains(text, "127.0.0.1") {
			t.Errorf("got %v", err)
		}
	}
	for _, settings := range []object{
		{"url": "hunter2"},
		{"url": "http://u:hunter2/x@127.0.0.1"},
		{"url": "http://u:hunter2%@127.0.0.1"},
		{"url": "http://127.0.0.1/hunter2%"},
		{"url": "http://127.0.0.1", "headers": object{"A": "hunter2\nb"}},
		{"url": "https://127.0.0.1", "tls": object{"cert": "hunter2", "key": "hunter2"}},
	} {
		_, err := r.deploy(r.component.Service, components.Deployment{}, settings)
		wantDiscreet(err)
	}
	for _, path := range []string{"/hunter2?key=hunter2", "/{hunter2}"} {
		r.service("s", object{"url": "http://u:hunter2@" + closedAddress() + path})
		_, err := r.channel.Call(t.Context(), address("s"), &nmr.Message{})
		wantDiscreet(err)
	}
}
