package main

import (
	"encoding/pem"

	"golang.org/x/crypto/x509roots/fallback/bundle"
)

// roots returns Mozilla's roots as PEM. They come from a pinned module, so every machine builds the same image.
func roots() []byte {
	var text []byte
	for root := range bundle.Roots() {
		if root.Constraint == nil { // PEM cannot say that a root is trusted only in part
			text = append(text, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate})...)
		}
	}
	return text
}
