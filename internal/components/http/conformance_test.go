package httpbinding

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/esbnode/esbnode/pkg/components/componenttest"
	"github.com/esbnode/esbnode/pkg/nmr"
)

func isHello(m *nmr.Message) error {
	if string(m.Body) != "hello" {
		return fmt.Errorf("the body is %q", m.Body)
	}
	return nil
}

func TestServiceConforms(t *testing.T) {
	url := backend(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if string(body) == "block" {
			<-r.Context().Done()
		}
		_, _ = w.Write(body)
	})
	for _, passthrough := range []bool{false, true} {
		t.Run(fmt.Sprint("passthrough=", passthrough), func(t *testing.T) {
			componenttest.Service(t, New().Component(), componenttest.ServiceCase{
				Settings: fmt.Sprintf(`{"url": %q, "passthrough": %t, "headers": {"X-A": "listed"}}`, url, passthrough),
				Request:  &nmr.Message{Body: []byte("hello"), Headers: map[string][]string{"X-A": {"given"}}},
				Check:    isHello,
				Blocking: &nmr.Message{Body: []byte("block")},
			})
		})
	}
}

func TestInboundConforms(t *testing.T) {
	r := newRig(t)
	client := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	componenttest.Inbound(t, r.component, componenttest.InboundCase{
		Settings: `{"path": "/in"}`,
		Check:    isHello,
		Trigger: func(ctx context.Context) error {
			response, err := client.Do(must(http.NewRequestWithContext(ctx, http.MethodPost, r.server.URL+"/in", strings.NewReader("hello"))))
			if err != nil {
				return err
			}
			defer response.Body.Close()
			if response.StatusCode >= http.StatusMultipleChoices {
				return fmt.Errorf("turned away with %s", response.Status)
			}
			return nil
		},
	})
}
