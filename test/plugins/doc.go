// Package plugins tests plugins as real processes. The tests run on the Go
// plugin and, with the build tag tools, on the Python one too.
package plugins
