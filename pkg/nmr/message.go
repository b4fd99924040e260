package nmr

import (
	"maps"
	"slices"
	"unicode/utf8"
)

// MaxPriority is the most urgent priority. The default, 0, is the least.
const MaxPriority = 9

// Message is what an exchange carries. Once handed to the bus it is shared, so
// both sides treat it as read-only and change a [Message.Clone] instead.
type Message struct {
	// ID stays the same when the message is delivered again. A [Channel] gives
	// one to a request that has none.
	ID string
	// Body is opaque to the bus.
	Body        []byte
	ContentType string
	// Operation tells a service with several operations which one is meant.
	Operation string
	// Key names what the message is about. Sends of one key go to the same
	// endpoint, and are handled there one at a time.
	Key      string
	Priority int
	// Properties are the application's typed metadata. Names that start with
	// "esb." belong to the bus.
	Properties Properties
	// Headers are those of the protocol that the message came by. Their values
	// may hold any bytes.
	Headers     map[string][]string
	Attachments []Attachment
}

// Attachment is a named part that travels beside the body.
type Attachment struct {
	Name        string
	ContentType string
	Data        []byte
}

// Clone returns a copy whose fields, maps and lists may be changed. The bytes of
// the body and attachments are still shared: replace them, do not overwrite them.
func (m *Message) Clone() *Message {
	clone := *m
	clone.Properties = maps.Clone(m.Properties)
	clone.Attachments = slices.Clone(m.Attachments)
	clone.Headers = maps.Clone(m.Headers)
	for name, values := range clone.Headers {
		clone.Headers[name] = slices.Clone(values)
	}
	return &clone
}

// entryBytes is charged for each property, header value and attachment, so that
// a great many empty ones count too.
const entryBytes = 24

// measure sizes the body with its attachments, and everything else.
func (m *Message) measure() (content, metadata int) {
	content = len(m.Body)
	metadata = len(m.ID) + len(m.ContentType) + len(m.Operation) + len(m.Key)
	for name, value := range m.Properties {
		text, _ := value.v.(string)
		metadata += entryBytes + len(name) + len(text)
	}
	for name, values := range m.Headers {
		metadata += entryBytes + len(name)
		for _, value := range values {
			metadata += entryBytes + len(value)
		}
	}
	for _, part := range m.Attachments {
		content += len(part.Data)
		metadata += entryBytes + len(part.Name) + len(part.ContentType)
	}
	return content, metadata
}

// validate refuses what could not be written to a queue, so that a message which
// works on one node works across two.
func (m *Message) validate() *Failure {
	if m.Priority < 0 || m.Priority > MaxPriority {
		return Errorf(CodeInvalid, "priority %d is not between 0 and %d", m.Priority, MaxPriority)
	}
	if !allText(m.ID, m.ContentType, m.Operation, m.Key) {
		return Errorf(CodeInvalid, "a message's id, content type, operation and key must be UTF-8")
	}
	for name, value := range m.Properties {
		if text, _ := value.v.(string); value.v == nil || !allText(name, text) {
			return Errorf(CodeInvalid, "property %q has no value or is not UTF-8", name)
		}
	}
	for name := range m.Headers {
		if !allText(name) {
			return Errorf(CodeInvalid, "header name %q is not UTF-8", name)
		}
	}
	for _, part := range m.Attachments {
		if !allText(part.Name, part.ContentType) {
			return Errorf(CodeInvalid, "the name or content type of attachment %q is not UTF-8", part.Name)
		}
	}
	return nil
}

func allText(texts ...string) bool {
	for _, text := range texts {
		if !utf8.ValidString(text) {
			return false
		}
	}
	return true
}
