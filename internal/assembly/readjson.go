package assembly

import (
	"encoding/json"
	"strconv"
	"strings"
	"unicode/utf8"
)

// jsonReader reads a document that is valid JSON, as every stored assembly is.
// That is quicker than reading it as YAML, and exact about escapes and tabs.
type jsonReader struct {
	document
	offset int
	here   Position
}

func readJSON(d document) *node {
	r := jsonReader{document: d, here: d.at}
	decoder := json.NewDecoder(strings.NewReader(d.text))
	decoder.UseNumber()
	return r.read(decoder)
}

func (r *jsonReader) read(decoder *json.Decoder) *node {
	n := &node{is: typeNull, at: r.nextToken(decoder)}
	token, _ := decoder.Token() // the text is valid
	switch token := token.(type) {
	case string:
		n.is, n.text = typeString, token
	case json.Number:
		n.is, n.text = typeNumber, token.String()
	case bool:
		n.is, n.text = typeBoolean, strconv.FormatBool(token)
	case json.Delim:
		if n.is = typeArray; token == '{' {
			n.is = typeObject
		}
		for decoder.More() {
			child := r.read(decoder)
			if key := child; n.is == typeObject {
				child = r.read(decoder)
				child.key, child.keyAt = key.text, key.at
			}
			n.children = append(n.children, child)
		}
		_, _ = decoder.Token()
	}
	return n
}

func (r *jsonReader) nextToken(decoder *json.Decoder) Position {
	start := len(r.text) - len(strings.TrimLeft(r.text[decoder.InputOffset():], " \t\n,:"))
	passed := r.text[r.offset:start]
	if last := strings.LastIndexByte(passed, '\n'); last >= 0 {
		r.here.Line += strings.Count(passed, "\n")
		r.here.Column, passed = 1, passed[last+1:]
	}
	r.here.Column += utf8.RuneCountInString(passed)
	r.offset = start
	return r.here
}
