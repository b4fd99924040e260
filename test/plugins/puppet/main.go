// Puppet is the plugin that the tests run. puppet.py does the same in Python.
package main

import (
	"cmp"
	"os"
	"strconv"

	"github.com/esbnode/esbnode/pkg/client"
	"github.com/esbnode/esbnode/pkg/components"
)

var version = cmp.Or(os.Getenv("PUPPET_VERSION"), "1")

func main() {
	concurrency, _ := strconv.Atoi(os.Getenv("PUPPET_CONCURRENCY"))
	client.Plugin{
		Component: components.Component{
			Name:    "puppet",
			Service: components.Describe("Does what each message's operation says.", deployService),
			Inbound: components.Describe("Takes the files of a folder.", deployInbound),
		},
		Version: version, Concurrency: concurrency,
	}.Main()
}
