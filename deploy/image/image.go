package main

import (
	"archive/tar"
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

const (
	user      = "65532:65532" // numeric, or the kubelet could not tell that it is not root
	rootsPath = "etc/ssl/certs/ca-certificates.crt"
)

// wrap returns an image of the CA roots and the program. It records no time and no owner of this machine's.
func wrap(path string) (v1.Image, error) {
	program, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	arch, err := architecture(program)
	if err != nil {
		return nil, fmt.Errorf("%s %w", path, err)
	}
	name := filepath.Base(path)
	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS:           "linux",
		Architecture: arch,
		RootFS:       v1.RootFS{Type: "layers"},
		Config:       v1.Config{User: user, Entrypoint: []string{"/" + name}},
	})
	if err != nil {
		return nil, err
	}
	rootsLayer, err := layer(rootsPath, 0o644, roots())
	if err != nil {
		return nil, err
	}
	programLayer, err := layer(name, 0o755, program)
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(image, rootsLayer, programLayer)
}

// layer holds one file and the folders above it.
func layer(path string, mode int64, content []byte) (v1.Layer, error) {
	var archive bytes.Buffer
	writer := tar.NewWriter(&archive)
	for i, char := range path {
		if char == '/' {
			if err := writer.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: path[:i+1], Mode: 0o755}); err != nil {
				return nil, err
			}
		}
	}
	if err := writer.WriteHeader(&tar.Header{Name: path, Mode: mode, Size: int64(len(content))}); err != nil {
		return nil, err
	}
	if _, err := writer.Write(content); err != nil {
		return nil, err
	}
	if err := writer.Close(); err != nil {
		return nil, err
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(archive.Bytes())), nil }
	return tarball.LayerFromOpener(open, tarball.WithCompressedCaching)
}
