package nmr

import (
	"fmt"
	"strings"
)

// DefaultNamespace holds whatever names no other.
const DefaultNamespace = "default"

const maxNameLength = 63

// Address says where an exchange goes.
type Address struct {
	// Name is "namespace/name". It means the service of that name if there is
	// one, and otherwise any service that has the interface of that name.
	Name string
	// Node, if set, narrows the address to the endpoint on that node.
	Node string
}

// ParseAddress reads "[namespace/]name[@node]". A bare name is taken to be in
// the given namespace, or in [DefaultNamespace] if that is empty.
func ParseAddress(namespace, text string) (Address, error) {
	name, node, pinned := strings.Cut(text, "@")
	if before, after, qualified := strings.Cut(name, "/"); qualified {
		namespace, name = before, after
	} else if namespace == "" {
		namespace = DefaultNamespace
	}
	parts := []string{namespace, name}
	if pinned {
		parts = append(parts, node)
	}
	for _, part := range parts {
		if err := CheckName(part); err != nil {
			return Address{}, fmt.Errorf("address %q: %w", text, err)
		}
	}
	return Address{Name: namespace + "/" + name, Node: node}, nil
}

// String writes the address as [ParseAddress] reads it.
func (a Address) String() string {
	if a.Node == "" {
		return a.Name
	}
	return a.Name + "@" + a.Node
}

// CheckName explains why name cannot name a namespace, assembly, service,
// interface, node or cluster. All of these are DNS labels.
func CheckName(name string) error {
	if name == "" || len(name) > maxNameLength || name[0] == '-' || name[len(name)-1] == '-' ||
		strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789-") != "" {
		return fmt.Errorf("%q is not a valid name: use 1 to %d lower-case letters, digits and inner hyphens",
			name, maxNameLength)
	}
	return nil
}
