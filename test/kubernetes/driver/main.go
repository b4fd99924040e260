// Driver is the part of the Kubernetes tests that runs inside the cluster.
package main

import (
	"errors"
	"fmt"
	"log"
	"net/http"
	"os"
	"strings"
	"syscall"

	"github.com/esbnode/esbnode/test/kubernetes/load"
)

func main() {
	var err error
	switch args := os.Args[1:]; {
	case len(args) == 2 && args[0] == "load":
		err = http.ListenAndServe(":8080", load.New(args[1]))
	case len(args) == 1 && args[0] == "crash":
		err = crash()
	default:
		err = errors.New("usage: driver load HOST:PORT | driver crash")
	}
	if err != nil {
		log.Fatal(err)
	}
}

// crash ends the node whose process namespace this container shares. The kernel would keep a SIGKILL
// from process 1, but on SIGQUIT the Go runtime exits at once, as it does after a panic.
func crash() error {
	command, err := os.ReadFile("/proc/1/cmdline")
	if err != nil {
		return err
	}
	if !strings.HasPrefix(string(command), "/esbnode\x00run\x00") {
		return fmt.Errorf("process 1 is not a node, but %q", command)
	}
	node, err := os.FindProcess(1)
	if err != nil {
		return err
	}
	return node.Signal(syscall.SIGQUIT)
}
