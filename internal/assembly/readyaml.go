package assembly

import (
	"regexp"
	"strings"

	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/token"
)

// numeral matches whatever some version of YAML takes for a number.
var numeral = regexp.MustCompile(`^[-+]?(0[xob][0-9a-fA-F_]+|([0-9][0-9_]*\.?[0-9_]*|\.[0-9][0-9_]*)([eE][-+]?[0-9]+)?|\.(inf|Inf|INF|nan|NaN|NAN))$`)

// yamlReader turns a syntax tree into nodes. An alias shares its anchor's
// children, so a bomb is measured without being set off.
type yamlReader struct {
	document
	anchors        map[string]anchor
	size, maxBytes int // size is at most the bytes of the JSON so far
	problems       Problems
}

type anchor struct {
	value *node
	size  int
}

func readYAML(d document, maxBytes int) (*node, Problems) {
	body, problems := parseYAML(d, maxBytes)
	if problems != nil {
		return nil, problems
	}
	r := yamlReader{document: d, anchors: map[string]anchor{}, maxBytes: maxBytes}
	return r.read(body), r.problems
}

func (r *yamlReader) read(syntax ast.Node) *node {
	n := &node{is: typeNull, at: r.at}
	if syntax == nil {
		return n
	}
	n.at = r.of(syntax.GetToken())
	switch syntax := syntax.(type) {
	case *ast.MappingNode:
		r.readMapping(n, syntax.Values)
	case *ast.SequenceNode:
		n.is = typeArray
		for _, item := range syntax.Values {
			n.children = append(n.children, r.read(item))
		}
	case *ast.MappingKeyNode:
		return r.read(syntax.Value)
	case *ast.AnchorNode:
		before := r.size
		n = r.read(syntax.Value)
		r.anchors[syntax.Name.GetToken().Value] = anchor{n, r.size - before}
		return n
	case *ast.AliasNode:
		return r.readAlias(n, syntax.Value.GetToken().Value)
	case *ast.TagNode:
		if n = r.read(syntax.Value); syntax.Start.Value != "!!str" || n.is == typeArray || n.is == typeObject {
			r.problems.add(r.of(syntax.Start), "the tag %s is not supported: if this is text, quote it", syntax.Start.Value)
		}
		n.is = typeString
	case *ast.LiteralNode:
		n.is, n.text = typeString, blockText(syntax)
	default:
		t := syntax.GetToken()
		if n.is, n.text = scalar(t); t.Type == token.StringType && strings.Contains(strings.TrimSpace(t.Origin), "\t") {
			// The library would drop the tab.
			r.problems.add(n.at, "this text has a tab in it: use spaces, or quote it")
		}
	}
	r.size += len(n.text) + 1
	return n
}

// blockText puts back the last line's trailing spaces, which the library drops after |- and >-.
func blockText(block *ast.LiteralNode) string {
	text := block.Value.Value
	if text == "" || !strings.Contains(block.Start.Value, "-") {
		return text
	}
	typed := block.Value.Token.Origin
	spaces, _, _ := strings.Cut(typed[len(strings.TrimRight(typed, " \n")):], "\n")
	return strings.TrimRight(text, " ") + spaces
}

func scalar(t *token.Token) (jsonType, string) {
	switch {
	case t.Type == token.ImplicitNullType:
		return typeNull, ""
	case t.Type == token.SingleQuoteType || t.Type == token.DoubleQuoteType:
		return typeString, t.Value
	case t.Type == token.NullType:
		return typeNull, t.Value
	case t.Type == token.BoolType:
		return typeBoolean, t.Value
	case numeral.MatchString(t.Value):
		return typeNumber, t.Value
	}
	return typeString, t.Value
}

func (r *yamlReader) readAlias(n *node, name string) *node {
	anchor, ok := r.anchors[name]
	switch {
	case !ok:
		r.problems.add(n.at, "no anchor &%s comes before this alias: if this is text, quote it", name)
	case r.size > r.maxBytes: // refused already
	case r.size+anchor.size > r.maxBytes:
		r.size += anchor.size
		r.problems.add(n.at, "with its aliases expanded, the document is past the assembly limit of %d bytes", r.maxBytes)
	default:
		r.size += anchor.size
		n.is, n.text, n.children = anchor.value.is, anchor.value.text, anchor.value.children
	}
	return n
}

func (r *yamlReader) readMapping(n *node, pairs []*ast.MappingValueNode) {
	n.is = typeObject
	var merged []*node
	given := map[string]bool{}
	for i, pair := range pairs {
		key, value := r.read(pair.Key), r.read(pair.Value)
		if i == 0 && key.at.Line <= n.at.Line && key.at.Column < n.at.Column {
			n.at = key.at // the library places a block mapping at its first colon
		}
		switch {
		case pair.Key.IsMergeKey() && value.is == typeArray:
			merged = append(merged, value.children...)
		case pair.Key.IsMergeKey():
			merged = append(merged, value)
		case key.is == typeArray || key.is == typeObject:
			r.problems.add(key.at, "a key must be text: if this is text, quote it")
		default:
			value.key, value.keyAt, given[key.text] = key.text, key.at, true
			n.children = append(n.children, value)
		}
	}
	for _, source := range merged {
		if source.is != typeObject {
			if len(r.problems) == 0 { // otherwise it may be an alias that was refused
				r.problems.add(source.at, "<< can merge only mappings, as in <<: *defaults")
			}
			continue
		}
		for _, member := range source.children {
			if !given[member.key] {
				n.children = append(n.children, member)
			}
		}
		for _, member := range source.children {
			given[member.key] = true
		}
	}
}
