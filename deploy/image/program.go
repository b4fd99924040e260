package main

import (
	"bytes"
	"debug/elf"
	"errors"
	"fmt"
)

// architecture returns the GOARCH of a program, and refuses one that could not start in an empty image.
func architecture(program []byte) (string, error) {
	file, err := elf.NewFile(bytes.NewReader(program))
	if err != nil {
		return "", fmt.Errorf("is not a Linux program: %w", err)
	}
	for _, segment := range file.Progs {
		if segment.Type == elf.PT_INTERP {
			return "", errors.New("is linked dynamically, and the image has no libraries; build it with CGO_ENABLED=0")
		}
	}
	switch {
	case file.Machine == elf.EM_X86_64:
		return "amd64", nil
	case file.Machine == elf.EM_AARCH64:
		return "arm64", nil
	case file.Machine == elf.EM_PPC64 && file.Data == elf.ELFDATA2LSB:
		return "ppc64le", nil
	case file.Machine == elf.EM_S390:
		return "s390x", nil
	}
	return "", fmt.Errorf("is for %s, and not for amd64, arm64, ppc64le or s390x", file.Machine)
}
