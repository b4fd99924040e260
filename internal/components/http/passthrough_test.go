package httpbinding

import (
	"bytes"
	"compress/gzip"
	"context"
	"io"
	"net/http"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/esbnode/esbnode/internal/expr"
	"github.com/esbnode/esbnode/pkg/nmr"
)

func TestPassthroughKeepsRawPathAndQuery(t *testing.T) {
	onOneNodeAndTwo(t, func(t *testing.T, r *rig) {
		url, requests := recordingBackend(t)
		r.proxy(url)
		for sent, want := range map[string]string{
			"a%2Fb/c%3Fd/e%23f":                "",
			"lower%2fcase/%41;v=1/a,b/%25/%FF": "",
			"x?id=A,B&q=a%26b&k=1&k=2&flag":    "",
			"x?a=1;b=%zz&c=a+b&d={|}":          "",
			"dir/":                             "",
			"":                                 "",
			"a..b/...":                         "",
			"a|b%2Fc/é":                        "a%7Cb%2Fc/%C3%A9",
		} {
			if got := r.open("GET /legacy/%s HTTP/1.1\r\nHost: bus\r\n\r\n", sent).result(); got.status != http.StatusOK {
				t.Fatalf("%s: %+v", sent, got)
			}
			if want == "" {
				want = sent
			}
			if got := next(t, requests).uri; got != "/api/"+want {
				t.Errorf("sent %q, and the backend saw %q", sent, got)
			}
		}
	})
}

func TestPassthroughCannotClimbAboveTheURL(t *testing.T) {
	onOneNodeAndTwo(t, func(t *testing.T, r *rig) {
		url, requests := recordingBackend(t)
		r.proxy(url)
		for _, rest := range []string{"%2e%2e/x", ".%2E/x", "a/%2e%2e/%2e%2e", "..%2Fx", "..%5Cx", `..\x`, "..;a/x"} {
			wantProblem(t, r.open("GET /legacy/%s HTTP/1.1\r\nHost: bus\r\n\r\n", rest).result(), 400, nmr.CodeInvalid, "..")
		}
		// ServeMux cleans the paths of all methods but this one.
		wantProblem(t, r.open("CONNECT /legacy/../x HTTP/1.1\r\nHost: bus\r\n\r\n").result(), 400, nmr.CodeInvalid, "..")
		if got := r.open("GET /legacy/../x HTTP/1.1\r\nHost: bus\r\n\r\n").result(); got.header.Get("Location") != "/x" {
			t.Errorf("want a redirect to the clean path, got %+v", got)
		}
		if len(requests) > 0 {
			t.Errorf("the backend saw %+v", <-requests)
		}
	})
}

func TestPassthroughRequestGainsAndLosesNothing(t *testing.T) {
	onOneNodeAndTwo(t, func(t *testing.T, r *rig) {
		url, requests := recordingBackend(t)
		r.proxy(url)
		r.do("PROPFIND", "/legacy/x", "\xff\x00<a/>", "X-Two: 1", "X-Two: 2", "X-Latin: caf\xe9", "Authorization: Bearer t",
			"Idempotency-Key: mine", "Connection: x-hop", "X-Hop: 1", "Keep-Alive: 1", `Esb-Properties: {"a":1}`)
		want := seen{"PROPFIND", "/api/x", strings.TrimPrefix(url, "http://"), "\xff\x00<a/>", http.Header{
			"X-Two": {"1", "2"}, "X-Latin": {"caf\xe9"}, "Authorization": {"Bearer t"},
			"Idempotency-Key": {"mine"}, "Content-Length": {"6"},
		}}
		if got := next(t, requests); !reflect.DeepEqual(got, want) {
			t.Errorf("got  %+v\nwant %+v", got, want)
		}
		r.do("GET", "/legacy/x", "")
		if got := next(t, requests); len(got.header) > 0 {
			t.Errorf("a bare GET gained %v", got.header)
		}

		r.inbound(object{"path": "/send"}, nmr.InOnly, "legacy")
		id := r.do("POST", "/send", "").header.Get("Esb-Id")
		if got := next(t, requests); got.uri != "/api" || got.header.Get("Idempotency-Key") != id {
			t.Errorf("a send with the id %s arrived as %+v", id, got)
		}
	})
}

func TestPassthroughKeepsStatusCookiesAndBytes(t *testing.T) {
	cookies := []string{"a=1; Expires=Wed, 21 Oct 2099 07:28:00 GMT", "b=2"}
	onOneNodeAndTwo(t, func(t *testing.T, r *rig) {
		r.proxy(backend(t, func(w http.ResponseWriter, r *http.Request) {
			w.Header()["Set-Cookie"], w.Header()["Content-Type"] = cookies, nil
			w.Header().Set("Location", "/elsewhere")
			w.Header().Set("Keep-Alive", "timeout=5")
			w.WriteHeader(must(strconv.Atoi(r.URL.RawQuery)))
			_, _ = io.WriteString(w, "<html>\xff")
		}))
		for _, status := range []int{200, 201, 302, 401, 404, 429, 500, 503} {
			got := r.do("GET", "/legacy/?"+strconv.Itoa(status), "")
			got.header.Del("Date")
			got.header.Del("Esb-Id")
			want := result{status, http.Header{
				"Set-Cookie": cookies, "Location": {"/elsewhere"}, "Content-Length": {"7"}, "Esb-Node": {"a"},
			}, "<html>\xff"}
			if !reflect.DeepEqual(got, want) {
				t.Errorf("got  %+v\nwant %+v", got, want)
			}
		}
		r.inbound(object{"path": "/robust"}, nmr.RobustInOnly, "legacy")
		if got := r.do("POST", "/robust?409", ""); got.status != http.StatusConflict || got.body != "<html>\xff" {
			t.Errorf("robust-in-only: %+v", got)
		}
	})
}

func TestResponsesWithoutBodies(t *testing.T) {
	onOneNodeAndTwo(t, func(t *testing.T, r *rig) {
		url := backend(t, func(w http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodHead {
				w.Header().Set("Content-Length", "99999999") // past the limit, but never sent
				w.Header().Set("Content-Type", "video/mp4")
			} else {
				w.WriteHeader(must(strconv.Atoi(r.URL.RawQuery)))
			}
		})
		r.proxy(url)
		r.service("plain", object{"url": url + "?204"})
		r.inbound(object{"path": "/plain"}, nmr.InOut, "plain")
		for path, status := range map[string]int{"/legacy/?204": 204, "/legacy/?304": 304, "/plain": 204} {
			if got := r.do("POST", path, ""); got.status != status || got.header["Content-Type"] != nil || got.header["Content-Length"] != nil {
				t.Errorf("%s: %+v", path, got)
			}
		}
		got := r.do("HEAD", "/legacy/", "")
		if got.status != http.StatusOK || got.header.Get("Content-Length") != "99999999" || got.header.Get("Content-Type") != "video/mp4" {
			t.Errorf("HEAD: %+v", got)
		}
	})
}

func zipped(text string) string {
	var buffer bytes.Buffer
	writer := gzip.NewWriter(&buffer)
	_, _ = io.WriteString(writer, text)
	_ = writer.Close()
	return buffer.String()
}

func gzipBackend(t *testing.T, body string) string {
	return backend(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		_, _ = io.WriteString(w, body)
	})
}

func TestGzipEncodingAndLengthAgreeWithTheBytes(t *testing.T) {
	const text = `{"n":7}`
	onOneNodeAndTwo(t, func(t *testing.T, r *rig) {
		url := gzipBackend(t, zipped(text))
		r.proxy(url)
		r.service("plain", object{"url": url})
		r.inbound(object{"path": "/plain"}, nmr.InOut, "plain")
		for path, want := range map[string][]string{"/legacy/": {"gzip", zipped(text)}, "/plain": {"", text}} {
			got := r.do("POST", path, "", "Accept-Encoding: gzip")
			if !slices.Equal([]string{got.header.Get("Content-Encoding"), got.body}, want) ||
				got.header.Get("Content-Length") != strconv.Itoa(len(got.body)) {
				t.Errorf("%s: %+v", path, got)
			}
		}
		for _, service := range []string{"legacy", "plain"} {
			reply, _ := r.call(service, &nmr.Message{})
			if n, err := must(expr.JQ(".n").Compile()).Text(context.Background(), expr.NewScope(reply)); n != "7" {
				t.Errorf("a step read %q from %s: %v", n, service, err)
			}
		}

		r.service("bomb", object{"url": gzipBackend(t, zipped(strings.Repeat("0", testLimit+1)))})
		_, failure := r.call("bomb", &nmr.Message{})
		wantFailure(t, failure, nmr.KindError, nmr.CodeTooLarge, "message limit")
		r.service("liar", object{"url": gzipBackend(t, "this is not gzip")})
		_, failure = r.call("liar", &nmr.Message{})
		wantFailure(t, failure, nmr.KindError, nmr.CodeInternal, "not the gzip")
	})
}

func TestEndlessResponsesAreRefused(t *testing.T) {
	onOneNodeAndTwo(t, func(t *testing.T, r *rig) {
		url := backend(t, func(w http.ResponseWriter, r *http.Request) {
			chunk, pause := make([]byte, 64<<10), time.Duration(0)
			switch r.URL.RawQuery {
			case "trickle":
				chunk, pause = chunk[:1], 5*time.Millisecond
			case "declared":
				chunk, pause = chunk[:1], 5*time.Millisecond
				w.Header().Set("Content-Length", strconv.Itoa(testLimit+1))
			}
			for r.Context().Err() == nil {
				_, _ = w.Write(chunk)
				_ = http.NewResponseController(w).Flush()
				time.Sleep(pause)
			}
		})
		r.proxy(url)
		wantProblem(t, r.do("GET", "/legacy/?flood", ""), 413, nmr.CodeTooLarge, "backend's response")
		wantProblem(t, r.do("GET", "/legacy/?declared", ""), 413, nmr.CodeTooLarge, "backend's response")

		r.inbound(object{"path": "/send/"}, nmr.InOnly, "legacy")
		if got := r.do("POST", "/send/?flood", ""); got.status != http.StatusAccepted {
			t.Errorf("a delivered send failed over a body that nobody reads: %+v", got)
		}

		r.timeout = 100 * time.Millisecond
		r.proxy(url)
		wantProblem(t, r.do("GET", "/legacy/?trickle", ""), 504, nmr.CodeDeadline, "in time")
	})
}

func TestLargestBodyCrossesBothWays(t *testing.T) {
	onOneNodeAndTwo(t, func(t *testing.T, r *rig) {
		r.proxy(backend(t, func(w http.ResponseWriter, r *http.Request) { _, _ = w.Write(must(io.ReadAll(r.Body))) }))
		body := strings.Repeat("0123456", testLimit)[:testLimit]
		if got := r.do("PUT", "/legacy/", body); got.body != body {
			t.Errorf("got %d with %d bytes", got.status, len(got.body))
		}
	})
}
