// Package builtin lists the components that every node has.
package builtin

import (
	"github.com/esbnode/esbnode/internal/components/flow"
	grpcbinding "github.com/esbnode/esbnode/internal/components/grpc"
	httpbinding "github.com/esbnode/esbnode/internal/components/http"
	"github.com/esbnode/esbnode/internal/components/plugin"
	"github.com/esbnode/esbnode/pkg/components"
)

// Set has those of a node's components that its listeners lead to.
type Set struct {
	HTTP    *httpbinding.Binding
	GRPC    *grpcbinding.Binding
	Plugins *plugin.Host
}

// Components returns the set's, and those that need nothing of the node.
func (s Set) Components() []components.Component {
	return []components.Component{s.HTTP.Component(), s.GRPC.Component(), flow.Component(), s.Plugins.Component()}
}

// All returns components that no listener serves, for checking and describing assemblies.
func All() []components.Component {
	return Set{HTTP: httpbinding.New(), GRPC: grpcbinding.New(grpcbinding.Config{}), Plugins: plugin.NewHost(plugin.Config{})}.Components()
}
