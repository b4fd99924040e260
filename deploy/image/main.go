// Command image wraps one static Linux program in a container image, with no engine and no registry.
// The archive is of the kind that "docker save" writes.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

func main() {
	program := flag.String("program", "", "the static `file` that becomes /NAME and the entrypoint")
	tag := flag.String("tag", "", "the image's `name`, as REGISTRY/REPOSITORY:TAG")
	out := flag.String("out", "", "the `file` to write")
	rootsOnly := flag.Bool("roots-only", false, "write only the CA roots, as PEM")
	flag.Parse()

	var err error
	switch {
	case flag.NArg() > 0 || *out == "" || !*rootsOnly && (*program == "" || *tag == ""):
		err = errors.New("give -program, -tag and -out, or -roots-only and -out")
	case *rootsOnly:
		err = os.WriteFile(*out, roots(), 0o644)
	default:
		err = write(*program, *tag, *out)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "image:", err)
		os.Exit(1)
	}
}

func write(program, tag, out string) error {
	reference, err := name.NewTag(tag)
	if err != nil {
		return fmt.Errorf("-tag: %w", err)
	}
	image, err := wrap(program)
	if err != nil {
		return err
	}
	return tarball.WriteToFile(out, reference, image)
}
