package secure

import (
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const maxFileBytes = 1 << 20

// ReadPassword returns a file's text without the line ending that editors add.
func ReadPassword(path string) (string, error) {
	text, err := readText(path)
	if err != nil {
		return "", fmt.Errorf("cannot read the password file: %w", err)
	}
	if text = strings.TrimRight(text, "\r\n"); text == "" {
		return "", fmt.Errorf("the password file %s is empty", path)
	}
	return text, nil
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
