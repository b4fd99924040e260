package httpbinding

import (
	"net/url"
	"strings"
)

// strayInPath reports whether net/url would refuse to send c unescaped in a path.
func strayInPath(c byte) bool {
	return c <= ' ' || c >= 0x7f || strings.IndexByte("\"#<>?\\^`{|}", c) >= 0
}

// strayInQuery reports whether c would end the query or break the request line.
func strayInQuery(c byte) bool { return c <= ' ' || c == 0x7f || c == '#' }

// escapeStrays escapes the stray bytes, and leaves every other as it is.
func escapeStrays(text string, stray func(byte) bool) string {
	const digits = "0123456789ABCDEF"
	var escaped []byte
	done := 0
	for i := range len(text) {
		if c := text[i]; stray(c) {
			escaped = append(append(escaped, text[done:i]...), '%', digits[c>>4], digits[c&0xf])
			done = i + 1
		}
	}
	if done == 0 {
		return text
	}
	return string(escaped) + text[done:]
}

// escapeQuery writes a space as %20, since not every server reads '+' as one.
func escapeQuery(text string) string {
	return strings.ReplaceAll(url.QueryEscape(text), "+", "%20")
}

// climbs reports whether a backend could read unescaped text as holding a ".."
// segment. Some unescape before they resolve a path, some take a backslash for
// a slash, and some drop what follows a semicolon.
func climbs(text string) bool {
	if !strings.Contains(text, "..") {
		return false
	}
	for segment := range strings.FieldsFuncSeq(text, func(c rune) bool { return c == '/' || c == '\\' }) {
		if name, _, _ := strings.Cut(segment, ";"); name == ".." {
			return true
		}
	}
	return false
}
