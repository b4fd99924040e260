package nmr

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
)

const idBytes = 16

// NewID returns a random message id: 32 hexadecimal digits.
func NewID() string {
	var id [idBytes]byte
	_, _ = rand.Read(id[:]) // documented never to fail
	return formatID(id)
}

// DeriveID returns the id of a message that another one caused. The place says
// where, such as the step and the iteration. The same arguments give the same
// id in every version, so a rerun repeats it and siblings never share one.
func DeriveID(parent string, place ...string) string {
	input := appendPart(make([]byte, 0, 192), parent)
	for _, part := range place {
		input = appendPart(input, part)
	}
	sum := sha256.Sum256(input)
	return formatID([idBytes]byte(sum[:]))
}

// appendPart writes the length first, to keep ("ab", "c") apart from ("a", "bc").
func appendPart(input []byte, part string) []byte {
	return append(binary.AppendUvarint(input, uint64(len(part))), part...)
}

func formatID(id [idBytes]byte) string {
	var text [2 * idBytes]byte
	hex.Encode(text[:], id[:])
	return string(text[:])
}
