package nmr

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strconv"
)

// Properties are a message's typed metadata. In JSON they are an object.
type Properties map[string]Value

// Text returns the named property if it is a string, and "" otherwise.
func (p Properties) Text(name string) string {
	text, _ := p[name].v.(string)
	return text
}

// Value is a string, a long, a double or a bool. Values can be compared with ==.
type Value struct{ v any }

// String makes a string value.
func String(v string) Value { return Value{v} }

// Long makes an integer value.
func Long(v int64) Value { return Value{v} }

// Double makes a floating-point value.
func Double(v float64) Value { return Value{v} }

// Bool makes a boolean value.
func Bool(v bool) Value { return Value{v} }

// Any returns a string, an int64, a float64 or a bool; nil for the zero Value.
func (v Value) Any() any { return v.v }

// MarshalJSON writes a double with a point, so that it is read back as a double.
func (v Value) MarshalJSON() ([]byte, error) {
	text, err := json.Marshal(v.v)
	if _, double := v.v.(float64); double && !bytes.ContainsAny(text, ".eE") {
		text = append(text, ".0"...)
	}
	return text, err
}

// UnmarshalJSON reads a number as a long unless it has a point or an exponent.
func (v *Value) UnmarshalJSON(text []byte) (err error) {
	switch {
	case len(text) == 0 || text[0] == '{' || text[0] == '[' || text[0] == 'n':
		return fmt.Errorf("a property is a string, a number or a boolean, not %.40s", text)
	case text[0] == '"' || text[0] == 't' || text[0] == 'f' || bytes.ContainsAny(text, ".eE"):
		return json.Unmarshal(text, &v.v)
	}
	if v.v, err = strconv.ParseInt(string(text), 10, 64); err != nil {
		return fmt.Errorf("%.40s does not fit a 64-bit integer property: write it as a string", text)
	}
	return nil
}
