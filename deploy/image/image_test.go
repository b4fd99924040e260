package main

import (
	"archive/tar"
	"bytes"
	"crypto/x509"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/validate"
)

// program returns the headers of an executable with one segment.
func program(t *testing.T, machine elf.Machine, segment elf.ProgType) []byte {
	t.Helper()
	header := elf.Header64{
		Type: uint16(elf.ET_EXEC), Machine: uint16(machine), Version: uint32(elf.EV_CURRENT),
		Phoff: 64, Ehsize: 64, Phentsize: 56, Phnum: 1,
	}
	copy(header.Ident[:], elf.ELFMAG+"\x02\x01\x01") // 64 bits, little-endian, version 1
	content, err := binary.Append(nil, binary.LittleEndian, struct {
		elf.Header64
		elf.Prog64
	}{header, elf.Prog64{Type: uint32(segment)}})
	if err != nil {
		t.Fatal(err)
	}
	return content
}

func archive(t *testing.T, content []byte, tag string) (string, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "tool")
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
	return path + ".tar", write(path, tag, path+".tar")
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestImageHoldsTheProgramAndTheRoots(t *testing.T) {
	const tag = "localhost/tool:1"
	content := program(t, elf.EM_AARCH64, elf.PT_LOAD)
	path := must(archive(t, content, tag))
	image := must(tarball.ImageFromPath(path, new(must(name.NewTag(tag)))))
	if err := validate.Image(image); err != nil {
		t.Error(err)
	}
	config := must(image.ConfigFile())
	got := fmt.Sprintf("%s %s %s", config.Platform(), config.Config.User, config.Config.Entrypoint)
	if want := "linux/arm64 65532:65532 [/tool]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}

	var listing []string
	files := map[string][]byte{}
	for reader := tar.NewReader(mutate.Extract(image)); ; {
		header, err := reader.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		listing = append(listing, fmt.Sprintf("%s %o", filepath.Clean(must(header, err).Name), header.Mode))
		files[header.Name] = must(io.ReadAll(reader))
	}
	slices.Sort(listing)
	want := []string{"etc 755", "etc/ssl 755", "etc/ssl/certs 755", "etc/ssl/certs/ca-certificates.crt 644", "tool 755"}
	if !slices.Equal(listing, want) {
		t.Errorf("got %q, want %q", listing, want)
	}
	if !bytes.Equal(files["tool"], content) {
		t.Error("the program has changed")
	}
	if !x509.NewCertPool().AppendCertsFromPEM(files[rootsPath]) {
		t.Error("the image has no root that can be read")
	}
	if !bytes.Equal(must(os.ReadFile(path)), must(os.ReadFile(must(archive(t, content, tag))))) {
		t.Error("one program gave two different archives")
	}
}

func TestRefusals(t *testing.T) {
	for _, c := range []struct {
		content   []byte
		tag, want string
	}{
		{[]byte("#!/bin/sh\necho this needs a shell\n"), "localhost/tool:1", "is not a Linux program"},
		{program(t, elf.EM_X86_64, elf.PT_INTERP), "localhost/tool:1", "CGO_ENABLED=0"},
		{program(t, elf.EM_MIPS, elf.PT_LOAD), "localhost/tool:1", "is for EM_MIPS"},
		{program(t, elf.EM_X86_64, elf.PT_LOAD), "localhost/Tool:1", "-tag"},
	} {
		if _, err := archive(t, c.content, c.tag); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want an error with %q", err, c.want)
		}
	}
}
