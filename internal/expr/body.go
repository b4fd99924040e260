package expr

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/esbnode/esbnode/pkg/nmr"
)

const byteOrderMark = "\uFEFF"

// Body is a value for programs to read: a result, or a message's body, which is
// parsed when it is first needed.
type Body struct {
	unread *nmr.Message
	value  any
}

// BodyOf returns the body of m.
func BodyOf(m *nmr.Message) Body { return Body{unread: m} }

// Result returns a body that holds a result of [Expr.Eval].
func Result(value any) Body { return Body{value: value} }

// read returns the value, or a fault that calls the body by the given name.
func (b *Body) read(name string, maxBytes int) (any, error) {
	if b.unread == nil || len(b.unread.Body) == 0 {
		return b.value, nil
	}
	data, err := Decompress(b.unread, maxBytes)
	if len(data) > maxBytes {
		return nil, nmr.Faultf(nmr.CodeTooLarge, "%s unpacks to more than the message limit of %d bytes", name, maxBytes)
	}
	if err == nil {
		b.value, err = parse(data, b.unread.ContentType)
	}
	if err != nil {
		return nil, nmr.Faultf(nmr.CodeInvalid, "%s %v", name, err)
	}
	b.unread = nil
	return b.value, nil
}

// Decompress undoes the Content-Encoding of m. It reads at most one byte past maxBytes.
func Decompress(m *nmr.Message, maxBytes int) ([]byte, error) {
	var encoding string
	for name, values := range m.Headers {
		if strings.EqualFold(name, "Content-Encoding") {
			encoding = strings.ToLower(strings.Join(values, ", "))
		}
	}
	switch encoding {
	case "", "identity":
		return m.Body, nil
	case "gzip", "x-gzip":
		var data []byte
		reader, err := gzip.NewReader(bytes.NewReader(m.Body))
		if err == nil {
			data, err = io.ReadAll(io.LimitReader(reader, int64(maxBytes)+1))
		}
		if err != nil {
			return nil, fmt.Errorf("is not the gzip that its Content-Encoding says: %w", err)
		}
		return data, nil
	}
	return nil, fmt.Errorf("has the Content-Encoding %q, and only gzip can be read", encoding)
}

// parse reads JSON whatever the content type, since clients often label it as a
// form or as plain text. Text stays a string unless it is an object or an array,
// so that "0123" and "123" are alike.
func parse(data []byte, contentType string) (any, error) {
	data = bytes.TrimPrefix(data, []byte(byteOrderMark))
	if !utf8.Valid(data) {
		return nil, errors.New("is not JSON: it is not UTF-8 text")
	}
	value, err := parseJSON(data)
	switch value.(type) {
	case map[string]any, []any:
	default:
		if len(data) > 0 && isText(contentType) {
			return string(data), nil
		}
	}
	if err != nil {
		return nil, fmt.Errorf("is not JSON: %w", err)
	}
	return value, nil
}

func parseJSON(data []byte) (value any, err error) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if err := decoder.Decode(&value); errors.Is(err, io.EOF) {
		return nil, nil
	} else if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return nil, fmt.Errorf("%w, at byte %d", err, syntax.Offset)
	} else if err != nil {
		return nil, err
	}
	if end := decoder.InputOffset(); len(bytes.TrimSpace(data[end:])) > 0 {
		return nil, fmt.Errorf("more follows the value that ends at byte %d", end)
	}
	return value, nil
}

func isText(contentType string) bool {
	media, _, _ := strings.Cut(strings.ToLower(contentType), ";")
	media = strings.TrimSpace(media)
	return strings.HasPrefix(media, "text/") && media != "text/json" ||
		media == "application/xml" || strings.HasSuffix(media, "+xml")
}
