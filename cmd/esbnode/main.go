// Command esbnode is a node of the bus, and the client that manages it.
package main

import (
	"os"

	"github.com/esbnode/esbnode/internal/cli"
)

func main() { os.Exit(cli.Main()) }
