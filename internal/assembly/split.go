package assembly

import (
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// document is the text of one YAML document, and where it begins.
type document struct {
	text string
	at   Position
}

// position turns a line and a column of the document into those of its file.
func (d document) position(line, column int) Position {
	return Position{d.at.File, d.at.Line + max(line, 1) - 1, max(column, 1)}
}

// split cuts a file into its documents, leaving out those with nothing but comments.
// The YAML library could too, but it drops whatever follows an empty document, and
// a document's size must be known before it is parsed.
func split(file string, source []byte) ([]document, Problems) {
	decoded, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), source)
	if err != nil {
		return nil, problem(Position{file, 1, 1}, "the file cannot be read as text: %v", err)
	}
	// Files joined with cat have their byte-order marks at the start of a line.
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(decoded))
	text = strings.ReplaceAll(text, "\n\ufeff", "\n")

	var documents []document
	var body strings.Builder
	at := Position{file, 0, 1}
	begin := at
	finish := func() {
		if body.Len() > 0 {
			documents = append(documents, document{body.String(), begin})
			body.Reset()
		}
	}
	for line := range strings.Lines(text) {
		at.Line++
		if !utf8.ValidString(line) || strings.ContainsRune(line, 0) {
			return nil, problem(at, "this line is not UTF-8 text: save the file as UTF-8")
		}
		if isMarker(line) {
			finish()
			line = "   " + line[3:]
		}
		if body.Len() == 0 {
			if rest := strings.TrimSpace(line); rest == "" || rest[0] == '#' || strings.HasPrefix(line, "%YAML") {
				continue
			}
			begin = at
		}
		body.WriteString(line)
	}
	finish()
	return documents, nil
}

// isMarker reports whether the line starts or ends a document, which it does even amid quoted text.
func isMarker(line string) bool {
	return (strings.HasPrefix(line, "---") || strings.HasPrefix(line, "...")) &&
		(len(line) == 3 || strings.ContainsRune(" \t\n", rune(line[3])))
}
