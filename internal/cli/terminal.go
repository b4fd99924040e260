package cli

import (
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"unicode"
)

// oneLine makes text from elsewhere safe to print: whatever could drive a terminal becomes an escape.
func oneLine(text string) string { return escape(text, "", goEscape) }

// multiLine is like oneLine, but keeps line breaks and tabs.
func multiLine(text string) string {
	return escape(strings.ReplaceAll(text, "\r\n", "\n"), "\n\t", goEscape)
}

func escape(text, kept string, spell func(rune) string) string {
	var safe strings.Builder
	for _, r := range text {
		if unicode.IsGraphic(r) || strings.ContainsRune(kept, r) {
			safe.WriteRune(r)
		} else {
			safe.WriteString(spell(r))
		}
	}
	return safe.String()
}

func goEscape(r rune) string { return strings.Trim(strconv.QuoteRuneToASCII(r), "'") }

// writeBody gives a file or a pipe the exact bytes, and a terminal safe text.
func writeBody(w io.Writer, body []byte) error {
	if len(body) == 0 || !isTerminal(w) {
		_, err := w.Write(body)
		return err
	}
	_, err := fmt.Fprintln(w, strings.TrimSuffix(multiLine(string(body)), "\n"))
	return err
}

func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	if !ok {
		return false
	}
	info, err := file.Stat()
	return err == nil && info.Mode()&os.ModeCharDevice != 0
}

// readInput reads a file, or standard input for "-".
func readInput(stdin io.Reader, path string) ([]byte, error) {
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		stdin = file
	}
	data, err := io.ReadAll(io.LimitReader(stdin, maxSize+1))
	if len(data) > maxSize {
		return nil, fmt.Errorf("%s is larger than 1GiB, which no node accepts", path)
	}
	return data, err
}

func plural(n int64, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
