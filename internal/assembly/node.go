package assembly

import (
	"bytes"
	"encoding/json"
	"strconv"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

const maxDepth = 100

// jsonType is a type as JSON Schema names it.
type jsonType string

const (
	typeNull    jsonType = "null"
	typeBoolean jsonType = "boolean"
	typeNumber  jsonType = "number"
	typeInteger jsonType = "integer" // only schemas have it
	typeString  jsonType = "string"
	typeArray   jsonType = "array"
	typeObject  jsonType = "object"
)

// node is a value and where it was typed.
type node struct {
	is       jsonType
	text     string // a scalar's, as typed
	children []*node
	key      string // in an object
	at       Position
	keyAt    Position

	// The rest is set by conform.
	parent  *node
	schemas []*jsonschema.Schema // all that may describe it
	blamed  bool                 // it has a problem
	flawed  bool                 // it or something below it has
}

// get returns an object's member, or nil. Like list, it may be called on nil.
func (n *node) get(key string) *node {
	if n != nil && n.is == typeObject {
		for _, child := range n.children {
			if child.key == key {
				return child
			}
		}
	}
	return nil
}

func (n *node) list() []*node {
	if n == nil || n.is != typeArray {
		return nil
	}
	return n.children
}

// sound reports whether n is there and has passed every check so far.
func (n *node) sound() bool { return n != nil && !n.flawed }

// find follows a path as far as it exists.
func (n *node) find(path []string) *node {
	for _, step := range path {
		next := n.get(step)
		if i, err := strconv.Atoi(step); err == nil && i >= 0 && i < len(n.list()) {
			next = n.children[i]
		}
		if next == nil {
			break
		}
		n = next
	}
	return n
}

// pointed follows a JSON Pointer as far as it exists.
func (n *node) pointed(pointer string) *node {
	path := strings.Split(pointer, "/")[1:]
	for i, step := range path {
		path[i] = strings.ReplaceAll(strings.ReplaceAll(step, "~1", "/"), "~0", "~")
	}
	return n.find(path)
}

// place is where to point a user: at a scalar itself, and at the key of anything larger.
func (n *node) place() Position {
	if n.keyAt.Line > 0 && (n.is == typeObject || n.is == typeArray || n.is == typeNull) {
		return n.keyAt
	}
	return n.at
}

// label names n in a message.
func (n *node) label() string {
	switch {
	case n.parent == nil:
		return "the document"
	case n.parent.is == typeArray:
		return "an entry of " + n.parent.label()
	}
	return strconv.Quote(n.key)
}

func (n *node) value() any {
	switch n.is {
	case typeObject:
		members := make(map[string]any, len(n.children))
		for _, child := range n.children {
			members[child.key] = child.value()
		}
		return members
	case typeArray:
		items := make([]any, len(n.children))
		for i, child := range n.children {
			items[i] = child.value()
		}
		return items
	case typeString:
		return n.text
	case typeBoolean:
		return strings.EqualFold(n.text, "true")
	case typeNumber:
		return json.Number(n.text)
	}
	return nil
}

// canonical writes a tree of JSON values compactly, with sorted keys.
func canonical(value any) []byte {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // its numbers have been checked, and nothing else can fail
	return bytes.TrimSuffix(out.Bytes(), []byte("\n"))
}
