// Package examples holds the example assemblies that the binary carries.
package examples

import _ "embed" // for go:embed

//go:embed shop/shop.yaml
var shop string

// Shop returns the assembly that "esbnode dev" runs when it is given no file.
func Shop() []byte { return []byte(shop) }
