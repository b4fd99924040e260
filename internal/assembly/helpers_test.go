package assembly_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/esbnode/esbnode/internal/assembly"
	"github.com/esbnode/esbnode/pkg/components"
)

type webInbound struct {
	Path   string `json:"path" required:"true" doc:"Where it listens."`
	Method string `json:"method" default:"POST" enum:"GET,POST"`
}

func (w *webInbound) Check(r *components.Report) { r.Claim("/path", w.Method+" "+w.Path) }

type webService struct {
	URL     string            `json:"url" required:"true" refs:"config"`
	Headers map[string]string `json:"headers" refs:"config,secret"`
}

type step struct {
	Call  string              `json:"call"`
	JQ    string              `json:"jq"`
	Wait  components.Duration `json:"wait"`
	Value any                 `json:"value"`
	Steps []step              `json:"steps"`
}

type steps []step

func (s steps) Check(r *components.Report) {
	for i, one := range s {
		path := "/" + string(rune('0'+i))
		if one.Call != "" {
			r.Refer(path+"/call", one.Call)
		}
		if one.JQ == "bad" {
			r.Problem(path+"/jq", "this jq does not compile")
		}
	}
}

// bare is a schema as a plugin would supply it, with no Go type behind it.
const bare = `{
	"$schema": "https://json-schema.org/draft/2020-12/schema",
	"type": "object", "additionalProperties": false,
	"properties": {
		"token": {"$ref": "#/$defs/token"},
		"size": {"anyOf": [{"type": "integer"}, {"type": "object", "properties": {"jq": {"type": "string"}}, "additionalProperties": false}]},
		"code": {"type": "string", "maxLength": 3},
		"next": {"$ref": "#"}
	},
	"$defs": {"token": {"type": "string", "x-refs": ["secret"]}}
}`

func newLoader(t testing.TB) *assembly.Loader {
	t.Helper()
	inbound := components.Describe[webInbound]("Listens.", nil)
	inbound.Clash = strings.EqualFold
	l, err := assembly.NewLoader(1<<20,
		components.Component{Name: "web", Inbound: inbound, Service: components.Describe[webService]("Calls.", nil)},
		components.Component{Name: "steps", Service: components.Describe[steps]("Steps.", nil)},
		components.Component{Name: "bare", Service: &components.Role{Schema: json.RawMessage(bare)}})
	if err != nil {
		t.Fatal(err)
	}
	return l
}

func parse(t testing.TB, l *assembly.Loader, source string) []*assembly.Assembly {
	t.Helper()
	assemblies, err := l.Parse("a.yaml", []byte(source), "")
	if err != nil {
		t.Fatalf("%v\nin:\n%s", err, source)
	}
	return assemblies
}

// head is four lines long.
const head = "apiVersion: esbnode.dev/v1\nkind: Assembly\nmetadata: {name: shop}\nspec:\n"

const shop = `# The shop.
apiVersion: esbnode.dev/v1
kind: Assembly
metadata:
  name: shop
spec:
  inbounds:
    - web: {path: /orders}
      pattern: in-only
      operation: place
      to: orders
      placement: {labels: {zone: 1}}
  services:
    - name: stock
      interface: inventory
      idempotent: true
      timeout: 5s
      retry: {attempts: 3}
      placement: {labels: {zone: a}, replicas: 2}
      web:
        url: ${config:erp-url}
        headers: {X-Version: 1.10}
    - name: orders
      steps:
        - call: other/stock@b
        - jq: |
            .a < "é"
            # kept
        - value: {big: 12345678901234567890.10}
`
