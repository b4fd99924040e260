package components_test

import (
	"context"
	"encoding/json"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/esbnode/esbnode/pkg/components"
)

type colour string

func (colour) JSONSchema() json.RawMessage { return []byte(`{"type": "string", "pattern": "^#"}`) }

type tree struct {
	Branches []tree `json:"branches"`
}

func TestDescribeDerivesTheSchema(t *testing.T) {
	type common struct {
		Size uint `json:"size" default:"3" max:"9"`
	}
	type settings struct {
		URL    string `json:"url" required:"true" refs:"config,secret" doc:"Where."`
		Method string `json:"method,omitempty" default:"1" enum:"1,2"`
		common
		Ratios  map[string]float64  `json:"ratios"`
		Days    []int               `json:"days" enum:"1,7"`
		Colour  *colour             `json:"colour" doc:"Paint."`
		Any     any                 `json:"any"`
		Raw     json.RawMessage     `json:"raw"`
		Tree    *tree               `json:"tree"`
		Skipped components.Duration `json:"-"`
	}
	want := `{"type":"object","properties":{` +
		`"url":{"type":"string","description":"Where.","x-refs":["config","secret"]},` +
		`"method":{"type":"string","default":"1","enum":["1","2"]},` +
		`"size":{"type":"integer","minimum":0,"default":3,"maximum":9},` +
		`"ratios":{"type":"object","additionalProperties":{"type":"number"}},` +
		`"days":{"type":"array","items":{"type":"integer","enum":[1,7]}},` +
		`"colour":{"pattern":"^#","type":"string","description":"Paint."},` +
		`"any":{},"raw":{},"tree":{"$ref":"#/$defs/tree-1"}},"additionalProperties":false,"required":["url"],` +
		`"$defs":{"tree-1":{"type":"object","properties":{"branches":{"type":"array","items":{"$ref":"#/$defs/tree-1"}}},` +
		`"additionalProperties":false,"title":"tree"}}}`
	if diff := cmp.Diff(want, string(components.Describe[settings]("", nil).Schema)); diff != "" {
		t.Error(diff)
	}
}

type leaf struct {
	On   bool                `json:"on" default:"true"`
	Wait components.Duration `json:"wait" default:"2s"`
}

type nested struct {
	Plain  leaf            `json:"plain"`
	Given  *leaf           `json:"given"`
	Absent *leaf           `json:"absent"`
	List   []leaf          `json:"list"`
	Map    map[string]leaf `json:"map"`
	Count  *int            `json:"count" default:"4"`
}

func (n nested) Check(report *components.Report) {
	report.Claim("", time.Duration(n.Plain.Wait).String())
}

func TestDefaultsFillOnlyWhatIsLeftOut(t *testing.T) {
	var got nested
	role := components.Describe("", func(_ context.Context, _ components.Deployment, settings nested) (*components.Unit, error) {
		got = settings
		return &components.Unit{}, nil
	})
	raw := []byte(`{"given": {"on": false}, "list": [{}, {"wait": "0"}], "map": {"a": {}}}`)
	if _, err := role.Deploy(t.Context(), components.Deployment{}, raw); err != nil {
		t.Fatal(err)
	}
	filled := leaf{On: true, Wait: components.Duration(2 * time.Second)}
	want := nested{
		Plain: filled, Given: &leaf{Wait: filled.Wait}, List: []leaf{filled, {On: true}},
		Map: map[string]leaf{"a": filled}, Count: new(4),
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	var report components.Report
	role.Check(raw, &report)
	if diff := cmp.Diff([]components.Finding{{Text: "2s"}}, report.Claims); diff != "" {
		t.Errorf("Check did not see the default: %s", diff)
	}
}

func TestDescribePanicsOnADefaultOfTheWrongType(t *testing.T) {
	defer func() {
		if recover() == nil {
			t.Error("it did not panic")
		}
	}()
	components.Describe[struct {
		Size int `json:"size" default:"many"`
	}]("", nil)
}
