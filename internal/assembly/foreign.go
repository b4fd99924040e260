package assembly

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// Schema describes settings that no loader knows of, such as a plugin's.
type Schema struct{ compiled *jsonschema.Schema }

// CompileSchema reads a JSON Schema.
func CompileSchema(text json.RawMessage) (*Schema, error) {
	compiled, err := compile(text)
	return &Schema{compiled}, err
}

// Check says what is wrong with the settings, which it calls by the given name.
func (s *Schema) Check(name string, settings json.RawMessage) error {
	value, err := jsonschema.UnmarshalJSON(bytes.NewReader(settings))
	if err != nil {
		return err
	}
	mismatch, found := errors.AsType[*jsonschema.ValidationError](s.compiled.Validate(value))
	if !found {
		return nil
	}
	var problems []string
	for _, cause := range mismatch.BasicOutput().Errors {
		problems = append(problems, fmt.Sprintf("%s%s: %s", name, strings.ReplaceAll(cause.InstanceLocation, "/", "."), cause.Error))
	}
	return fmt.Errorf("%.*s", maxMessageBytes, strings.Join(problems, "; "))
}
