// Package builtin lists the components that every node has.
package builtin

import (
	"github.com/esbnode/esbnode/internal/components/flow"
	httpbinding "github.com/esbnode/esbnode/internal/components/http"
	"github.com/esbnode/esbnode/pkg/components"
)

// For returns the components of a node that serves its HTTP inbounds with web.
func For(web *httpbinding.Binding) []components.Component {
	return []components.Component{web.Component(), flow.Component()}
}

// All returns components that no listener serves, for checking and describing assemblies.
func All() []components.Component { return For(httpbinding.New()) }
