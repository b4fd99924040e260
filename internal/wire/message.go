// Package wire converts between the router's types and their protobuf forms.
package wire

import (
	"github.com/esbnode/esbnode/pkg/nmr"
	esbnodev1 "github.com/esbnode/esbnode/proto/esbnode/v1"
)

// FromMessage returns the protobuf form of m, which shares its bytes; nil for nil.
func FromMessage(m *nmr.Message) *esbnodev1.Message {
	if m == nil {
		return nil
	}
	p := &esbnodev1.Message{
		Id: m.ID, Body: m.Body, ContentType: m.ContentType,
		Operation: m.Operation, Key: m.Key, Priority: int32(m.Priority),
	}
	if len(m.Properties) > 0 {
		p.Properties = make(map[string]*esbnodev1.Value, len(m.Properties))
	}
	for name, value := range m.Properties {
		p.Properties[name] = fromValue(value)
	}
	for name, values := range m.Headers {
		header := &esbnodev1.Header{Name: name, Values: make([][]byte, len(values))}
		for i, value := range values {
			header.Values[i] = []byte(value)
		}
		p.Headers = append(p.Headers, header)
	}
	for _, part := range m.Attachments {
		p.Attachments = append(p.Attachments,
			&esbnodev1.Attachment{Name: part.Name, ContentType: part.ContentType, Data: part.Data})
	}
	return p
}

// ToMessage is the inverse of FromMessage.
func ToMessage(p *esbnodev1.Message) *nmr.Message {
	if p == nil {
		return nil
	}
	m := &nmr.Message{
		ID: p.Id, Body: p.Body, ContentType: p.ContentType,
		Operation: p.Operation, Key: p.Key, Priority: int(p.Priority),
	}
	if len(p.Properties) > 0 {
		m.Properties = make(nmr.Properties, len(p.Properties))
	}
	for name, value := range p.Properties {
		m.Properties[name] = toValue(value)
	}
	if len(p.Headers) > 0 {
		m.Headers = make(map[string][]string, len(p.Headers))
	}
	for _, header := range p.Headers {
		values := m.Headers[header.GetName()]
		for _, value := range header.GetValues() {
			values = append(values, string(value))
		}
		m.Headers[header.GetName()] = values
	}
	for _, part := range p.Attachments {
		m.Attachments = append(m.Attachments,
			nmr.Attachment{Name: part.GetName(), ContentType: part.GetContentType(), Data: part.GetData()})
	}
	return m
}

func fromValue(value nmr.Value) *esbnodev1.Value {
	p := &esbnodev1.Value{}
	switch v := value.Any().(type) {
	case string:
		p.Kind = &esbnodev1.Value_StringValue{StringValue: v}
	case int64:
		p.Kind = &esbnodev1.Value_LongValue{LongValue: v}
	case float64:
		p.Kind = &esbnodev1.Value_DoubleValue{DoubleValue: v}
	case bool:
		p.Kind = &esbnodev1.Value_BoolValue{BoolValue: v}
	}
	return p
}

func toValue(p *esbnodev1.Value) nmr.Value {
	switch v := p.GetKind().(type) {
	case *esbnodev1.Value_StringValue:
		return nmr.String(v.StringValue)
	case *esbnodev1.Value_LongValue:
		return nmr.Long(v.LongValue)
	case *esbnodev1.Value_DoubleValue:
		return nmr.Double(v.DoubleValue)
	case *esbnodev1.Value_BoolValue:
		return nmr.Bool(v.BoolValue)
	}
	return nmr.Value{}
}
