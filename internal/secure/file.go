package secure

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const maxFileBytes = 1 << 20

// ReadPassword returns a file's one line, with its spaces. Blank lines around it are skipped.
func ReadPassword(path string) (string, error) {
	text, err := readText(path)
	if err != nil {
		return "", fmt.Errorf("cannot read the password file: %w", err)
	}
	lines := strings.FieldsFunc(text, func(r rune) bool { return r == '\r' || r == '\n' })
	lines = slices.DeleteFunc(lines, func(line string) bool { return strings.TrimSpace(line) == "" })
	switch {
	case len(lines) == 0:
		return "", fmt.Errorf("the password file %s is empty", path)
	case len(lines) > 1:
		return "", fmt.Errorf("the password file %s has %d lines: write only the password", path, len(lines))
	}
	return lines[0], nil
}

func readText(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxFileBytes+1))
	if len(text) > maxFileBytes {
		return "", fmt.Errorf("%s is larger than the limit of 1 MiB", path)
	}
	return string(text), err
}
