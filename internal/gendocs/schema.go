package main

import (
	"bytes"
	"encoding/json"
)

// schema is the part of JSON Schema that the reference page shows.
type schema struct {
	Type        typeNames          `json:"type"`
	Title       string             `json:"title"`
	Description string             `json:"description"`
	Default     any                `json:"default"`
	Enum        []any              `json:"enum"`
	Minimum     json.Number        `json:"minimum"`
	Maximum     json.Number        `json:"maximum"`
	Required    []string           `json:"required"`
	Properties  properties         `json:"properties"`
	Others      *schema            `json:"additionalProperties"`
	Items       *schema            `json:"items"`
	AnyOf       []*schema          `json:"anyOf"`
	OneOf       []*schema          `json:"oneOf"`
	Ref         string             `json:"$ref"`
	Defs        map[string]*schema `json:"$defs"`
	Refs        []string           `json:"x-refs"`
	Duration    bool               `json:"x-duration"`

	// never is set for the schema false.
	never bool
}

func (s *schema) UnmarshalJSON(text []byte) error {
	if text[0] != '{' {
		s.never = string(text) == "false"
		return nil
	}
	type keywords schema
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	return decoder.Decode((*keywords)(s))
}

// typeNames is written as one name or a list.
type typeNames []string

func (t *typeNames) UnmarshalJSON(text []byte) error {
	if text[0] == '[' {
		return json.Unmarshal(text, (*[]string)(t))
	}
	*t = typeNames{""}
	return json.Unmarshal(text, &(*t)[0])
}

// properties keep the order in which they are written.
type properties []property

type property struct {
	name   string
	schema *schema
}

func (ps *properties) UnmarshalJSON(text []byte) error {
	decoder := json.NewDecoder(bytes.NewReader(text))
	if _, err := decoder.Token(); err != nil {
		return err
	}
	for decoder.More() {
		name, err := decoder.Token()
		if err != nil {
			return err
		}
		p := property{name: name.(string)}
		if err := decoder.Decode(&p.schema); err != nil {
			return err
		}
		*ps = append(*ps, p)
	}
	return nil
}
