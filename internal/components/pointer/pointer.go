// Package pointer writes the JSON Pointers by which a check names a place in a unit's settings.
package pointer

import "strings"

// To returns the pointer to a field below the given ones, whose names may hold any text.
func To(names ...string) (path string) {
	for _, name := range names {
		path += "/" + strings.ReplaceAll(strings.ReplaceAll(name, "~", "~0"), "/", "~1")
	}
	return path
}
