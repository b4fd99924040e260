package secure

import (
	"crypto/sha256"
	"crypto/subtle"
)

// Keyring tells who holds a key. The zero value has no keys.
type Keyring[Holder any] struct {
	// With digests, a comparison takes the same time whatever the key's length.
	digests [][sha256.Size]byte
	holders []Holder
}

// Add gives a key to a holder.
func (k *Keyring[Holder]) Add(key string, holder Holder) {
	k.digests, k.holders = append(k.digests, sha256.Sum256([]byte(key))), append(k.holders, holder)
}

// Holder returns the zero value for an unknown key, in a time that does not depend on which key it is close to.
func (k *Keyring[Holder]) Holder(key string) (holder Holder) {
	digest, found := sha256.Sum256([]byte(key)), -1
	for i := range k.digests {
		found = subtle.ConstantTimeSelect(subtle.ConstantTimeCompare(digest[:], k.digests[i][:]), i, found)
	}
	if found < 0 {
		return holder
	}
	return k.holders[found]
}
