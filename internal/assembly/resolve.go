package assembly

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/esbnode/esbnode/pkg/nmr"
)

const (
	maxValueBytes       = 1 << 20
	maxSubstitutedBytes = 8 << 20
)

// Resolver reads ${config:NAME} and ${secret:NAME} from <dir>/<namespace>/<NAME>.
type Resolver struct {
	ConfigDir, SecretsDir string
}

// Resolve replaces the references in settings that Parse has accepted. It also
// returns the secret values that it used, for redaction. Its errors hold no value.
func (r Resolver) Resolve(namespace string, settings json.RawMessage) (resolved json.RawMessage, secrets []string, err error) {
	if !bytes.Contains(settings, []byte("${")) {
		return settings, nil, nil
	}
	if err := nmr.CheckName(namespace); err != nil {
		return nil, nil, fmt.Errorf("namespace: %w", err)
	}
	value, err := jsonschema.UnmarshalJSON(bytes.NewReader(settings)) // keeps the digits of numbers
	if err != nil {
		return nil, nil, fmt.Errorf("reading the settings: %w", err)
	}
	s := resolution{Resolver: r, namespace: namespace, values: map[string]string{}}
	if value = s.walk(value); s.err != nil {
		return nil, nil, s.err
	}
	return canonical(value), s.secrets, nil
}

// resolution is one run of Resolve, which reads each file once.
type resolution struct {
	Resolver
	namespace string
	values    map[string]string
	secrets   []string
	size      int
	err       error
}

func (s *resolution) walk(value any) any {
	switch value := value.(type) {
	case string:
		return substitution.ReplaceAllStringFunc(value, s.replace)
	case []any:
		for i, item := range value {
			value[i] = s.walk(item)
		}
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			value[key] = s.walk(value[key])
		}
	}
	return value
}

func (s *resolution) replace(match string) string {
	if match == escape {
		return "${"
	}
	if !isReference(match) || s.err != nil {
		return match
	}
	if _, known := s.values[match]; !known {
		s.values[match], s.err = s.lookUp(match)
	}
	if s.size += len(s.values[match]); s.size > maxSubstitutedBytes {
		s.err = fmt.Errorf("%s: the substituted values are past the limit of %d bytes in all", match, maxSubstitutedBytes)
	}
	return s.values[match]
}

func (s *resolution) lookUp(match string) (string, error) {
	scheme, name, err := parseReference(match)
	if err != nil {
		return "", err
	}
	dir, flag := s.ConfigDir, "--config-dir"
	if scheme == schemeSecret {
		dir, flag = s.SecretsDir, "--secrets-dir"
	}
	if dir == "" {
		return "", fmt.Errorf("%s: this node has no %s to read %s from", match, flag, filepath.Join(s.namespace, name))
	}
	value, err := readValue(filepath.Join(dir, s.namespace), name)
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	if err != nil {
		return "", fmt.Errorf("%s: cannot read %s: %w", match, filepath.Join(dir, s.namespace, name), err)
	}
	if scheme == schemeSecret {
		// A component may trim a value before an error quotes it.
		secret := strings.TrimSpace(value)
		if secret == "" {
			return "", fmt.Errorf("%s: %s is empty", match, filepath.Join(dir, s.namespace, name))
		}
		s.secrets = append(s.secrets, secret)
	}
	return value, nil
}

// readValue follows symbolic links only within the folder, which is how Kubernetes lays out a volume.
func readValue(folder, name string) (string, error) {
	root, err := os.OpenRoot(folder)
	if err != nil {
		return "", err
	}
	defer root.Close()
	if info, err := root.Stat(name); err == nil && !info.Mode().IsRegular() {
		return "", errors.New("it is not a regular file") // opening a pipe would block
	}
	file, err := root.Open(name)
	if err != nil {
		return "", err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, maxValueBytes+1))
	switch {
	case err != nil:
		return "", err
	case len(content) > maxValueBytes:
		return "", fmt.Errorf("it is past the limit of %d bytes", maxValueBytes)
	}
	if content, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), content); err != nil || !utf8.Valid(content) {
		return "", errors.New("it is not UTF-8 text")
	}
	value, ended := strings.CutSuffix(string(content), "\n")
	if ended {
		value = strings.TrimSuffix(value, "\r")
	}
	return value, nil
}
