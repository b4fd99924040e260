package kube

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// sourceFile stands for a resource in the loader's positions.
const sourceFile = "<resource>"

var position = regexp.MustCompile(sourceFile + `:(\d+):\d+|on line (\d+)`)

// source is a resource as a file for the loader. The user's own lines are lost by now, so each
// field gets a line to itself, by which a position turns back into a path such as spec.services[0].
type source struct {
	text  bytes.Buffer
	paths []string // by line, from 0
}

func sourceOf(r *resource) *source {
	s := &source{paths: []string{"the resource"}}
	s.write("", map[string]any{
		"apiVersion": r.APIVersion, "kind": r.Kind, "metadata": map[string]any{"namespace": r.Namespace, "name": r.Name}, "spec": r.Spec,
	})
	return s
}

func (s *source) write(path string, value any) {
	begin := func(i int, path string) {
		if i > 0 {
			s.text.WriteByte(',')
		}
		s.text.WriteByte('\n')
		s.paths = append(s.paths, strings.TrimPrefix(path, "."))
	}
	switch value := value.(type) {
	case map[string]any:
		s.text.WriteByte('{')
		for i, key := range slices.Sorted(maps.Keys(value)) {
			begin(i, path+"."+key)
			s.write(path, key)
			s.text.WriteByte(':')
			s.write(path+"."+key, value[key])
		}
		s.text.WriteByte('}')
	case []any:
		s.text.WriteByte('[')
		for i, item := range value {
			path := fmt.Sprintf("%s[%d]", path, i)
			begin(i, path)
			s.write(path, item)
		}
		s.text.WriteByte(']')
	default:
		scalar, _ := json.Marshal(value) // it came from JSON
		s.text.Write(scalar)
	}
}

// explain puts paths in place of a message's positions.
func (s *source) explain(message string) string {
	return position.ReplaceAllStringFunc(message, func(at string) string {
		parts := position.FindStringSubmatch(at)
		line, _ := strconv.Atoi(parts[1] + parts[2])
		switch {
		case line < 1 || line > len(s.paths):
			return at
		case parts[2] != "":
			return "at " + s.paths[line-1]
		}
		return s.paths[line-1]
	})
}
