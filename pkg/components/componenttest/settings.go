package componenttest

import (
	"bytes"
	"context"
	"encoding/json"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/esbnode/esbnode/pkg/components"
	"github.com/esbnode/esbnode/pkg/nmr"
)

func settingsScenarios() []scenario {
	return []scenario{
		{name: "settings fit the schema", play: fitSchema},
		{name: "settings pass the check", play: passCheck},
		{name: "is documented", play: isDocumented},
	}
}

func (r *rig) schema() any {
	schema, err := jsonschema.UnmarshalJSON(bytes.NewReader(r.role.Schema))
	r.must("reading the schema", err)
	return schema
}

func fitSchema(r *rig) {
	const location = "urn:esbnode:settings"
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(jsonschema.SchemeURLLoader{}) // a schema stands alone
	r.must("compiling the schema", compiler.AddResource(location, r.schema()))
	schema, err := compiler.Compile(location)
	r.must("compiling the schema", err)
	settings, err := jsonschema.UnmarshalJSON(strings.NewReader(r.settings))
	r.must("reading the settings", err)
	r.must("the settings do not fit", schema.Validate(settings))
}

func passCheck(r *rig) {
	var report components.Report
	r.do("Check", func(context.Context) error {
		if r.role.Check != nil {
			r.role.Check(json.RawMessage(r.settings), &report)
		}
		return nil
	})
	if len(report.Problems) > 0 {
		r.failf("Check refuses the settings: %v", report.Problems)
	}
	for _, reference := range report.References {
		_, err := nmr.ParseAddress(namespace, reference.Text)
		r.must("the reference at "+reference.Path, err)
	}
}

func isDocumented(r *rig) {
	if r.name == "" || r.role.Summary == "" {
		r.failf("the component needs a Name, and its role a Summary")
	}
	if missing := undocumented(r.schema(), ""); len(missing) > 0 {
		r.failf("these fields have no description: %s", strings.Join(missing, ", "))
	}
}

// undocumented lists the fields, at any depth of a schema, that have no description.
func undocumented(schema any, path string) (missing []string) {
	if alternatives, ok := schema.([]any); ok {
		for _, alternative := range alternatives {
			missing = append(missing, undocumented(alternative, path)...)
		}
	}
	keywords, _ := schema.(map[string]any)
	fields, _ := keywords["properties"].(map[string]any)
	for name, field := range fields {
		described, _ := field.(map[string]any)
		if text, _ := described["description"].(string); text == "" {
			missing = append(missing, path+"/"+name)
		}
		missing = append(missing, undocumented(field, path+"/"+name)...)
	}
	definitions, _ := keywords["$defs"].(map[string]any)
	for name, definition := range definitions {
		missing = append(missing, undocumented(definition, name)...)
	}
	for _, keyword := range []string{"items", "prefixItems", "additionalProperties", "oneOf", "anyOf", "allOf"} {
		if inner, ok := keywords[keyword]; ok {
			missing = append(missing, undocumented(inner, path)...)
		}
	}
	return missing
}
