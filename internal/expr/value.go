// Package expr evaluates the values in an assembly's settings: literals, and jq
// programs that read a message.
package expr

import (
	"bytes"
	"encoding/json"
	"fmt"
)

// Value is a setting that is a literal unless it is written {jq: ...}. The zero
// Value is a setting that was left out, and evaluates to null.
type Value struct {
	literal any
	program *string
}

// JQ returns the value that is written {jq: program}.
func JQ(program string) Value { return Value{program: &program} }

// IsZero reports whether the setting was left out.
func (v Value) IsZero() bool { return v.literal == nil && v.program == nil }

// IsJQ reports whether the value is a program, whose place is then "/jq" below the value's own.
func (v Value) IsJQ() bool { return v.program != nil }

// UnmarshalJSON reads a string, a number, a boolean or {"jq": "..."}.
func (v *Value) UnmarshalJSON(text []byte) error {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	var written any
	if err := decoder.Decode(&written); err != nil {
		return err
	}
	switch written := written.(type) {
	case nil, string, json.Number, bool:
		*v = Value{literal: written}
		return nil
	case map[string]any:
		if program, ok := written["jq"].(string); ok && len(written) == 1 {
			*v = JQ(program)
			return nil
		}
	}
	return fmt.Errorf("expected a string, a number, a boolean or {jq: PROGRAM}, not %.60s", text)
}

// JSONSchema describes how a value is written.
func (Value) JSONSchema() json.RawMessage {
	return json.RawMessage(`{
		"type": ["string", "number", "boolean", "object"],
		"properties": {"jq": {"type": "string", "description": "A jq program that computes the value from the message."}},
		"required": ["jq"],
		"additionalProperties": false
	}`)
}

// Compile prepares the value for evaluation. An error says where in the program it is.
func (v Value) Compile() (*Expr, error) {
	if v.program == nil {
		return &Expr{literal: v.literal}, nil
	}
	program, err := compile(*v.program)
	if err != nil {
		return nil, err
	}
	return &Expr{program: program}, nil
}
